---
- name: Add the user
  ansible.builtin.user:
    {name: heddle, system: true, home: /var/lib/heddle/home, create_home: false, shell: /usr/sbin/nologin, groups: "{{ heddle_groups }}", append: true}

- name: Copy the certificates, which its group may use
  ansible.builtin.copy: {src: "{{ site_state }}/certificates/{{ item }}.pem", dest: /etc/heddle/certificates/, group: heddle, mode: "0640"}
  loop: [coordinator, submitter, operator]

- name: Write its environment
  ansible.builtin.template: {src: environment.j2, dest: /etc/default/heddle, group: heddle, mode: "0640"}
  register: coordinator_environment

- name: Copy its service and scripts
  ansible.builtin.copy: {src: "{{ item.from }}", dest: "{{ item.to }}", mode: "{{ item.mode }}"}
  loop:
    - {from: "{{ playbook_dir }}/../configs/systemd/heddle-coordinator.service", to: /etc/systemd/system/, mode: "0644"}
    - {from: heddle-bench.sh, to: /usr/local/bin/heddle-bench, mode: "0755"}
    - {from: profile.sh, to: /etc/profile.d/heddle.sh, mode: "0644"}
  register: coordinator_files

- name: Run it
  ansible.builtin.systemd:
    name: heddle-coordinator
    state: "{{ 'restarted' if heddle_renewed or coordinator_files is changed or coordinator_environment is changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ coordinator_files is changed }}"

- name: Ask the doctor
  ansible.builtin.command: runuser -u heddle -- /usr/local/bin/heddle doctor --config /etc/heddle/heddle.yaml
  register: coordinator_doctor
  until: coordinator_doctor is success and 'it is not running' not in coordinator_doctor.stdout
  retries: 20
  delay: 3
  changed_when: false
