---
- name: Make the directory for its name
  ansible.builtin.file: {path: /etc/systemd/system/heddle-agent.service.d, state: directory, mode: "0755"}

- name: Copy its certificate and service
  ansible.builtin.copy: {src: "{{ item.from }}", dest: "{{ item.to }}", mode: "{{ item.mode }}"}
  loop:
    - {from: "{{ site_state }}/certificates/agent-{{ inventory_hostname }}.pem", to: /etc/heddle/certificates/, mode: "0600"}
    - {from: "{{ playbook_dir }}/../configs/systemd/heddle-agent.service", to: /etc/systemd/system/, mode: "0644"}
  register: agent_files

- name: Give it its name
  ansible.builtin.copy:
    content: "[Service]\nEnvironment=HEDDLE_HOST={{ inventory_hostname }}\n"
    dest: /etc/systemd/system/heddle-agent.service.d/name.conf
    mode: "0644"

- name: Run it
  ansible.builtin.systemd:
    name: heddle-agent
    state: "{{ 'restarted' if heddle_renewed or agent_files is changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ agent_files is changed }}"
