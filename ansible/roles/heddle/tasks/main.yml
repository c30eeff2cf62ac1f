---
- name: Read the deployment file
  ansible.builtin.set_fact: {heddle_deployment: "{{ heddle_text | from_yaml }}"}

- name: Work out each machine's part
  ansible.builtin.set_fact:
    heddle_is_agent: "{{ inventory_hostname in (heddle_deployment.hosts + heddle_isolated) | map(attribute='name') }}"
    heddle_is_coordinator: "{{ heddle_deployment.coordinator.rsplit(':', 1)[0] in [inventory_hostname, site_address] }}"
  vars:
    heddle_isolated: "{{ heddle_deployment.offload.nodes | default([]) if heddle_deployment.offload.policy | default('heddle') == 'heddle' else [] }}"

- name: Check it against the inventory
  ansible.builtin.assert:
    that:
      - heddle_deployment.certificates == 'certificates' and heddle_deployment.state_dir == '/var/lib/heddle'
      - ansible_play_hosts_all | map('extract', hostvars, 'heddle_is_coordinator') | select | list | length == 1
      - not heddle_deployment.hosts | map(attribute='name') | difference(ansible_play_hosts_all)
    fail_msg: >-
      The deployment file needs "certificates: certificates" and "state_dir: /var/lib/heddle",
      and the play needs its coordinator and each of its hosts, under the same names.
    quiet: true

- name: Close Heddle's ports
  ansible.builtin.include_role: {name: firewall}
  vars:
    firewall_name: heddle
    firewall_tcp: "{{ ([heddle_deployment.coordinator] + heddle_deployment.hosts | map(attribute='agent') | list) | map('split', ':') | map('last') | unique }}"
    firewall_udp: "{{ [heddle_deployment.offload.statsd | split(':') | last] if heddle_deployment.offload is defined else [] }}"

# Tasks run it too, so every machine gets it.
- name: Install the program
  ansible.builtin.copy: {src: "{{ heddle_binary }}", dest: /usr/local/bin/heddle, mode: "0755", validate: "%s --version"}
  register: heddle_program

- name: Issue certificates
  ansible.builtin.import_role: {name: certificates}

- name: Write the deployment file
  ansible.builtin.copy: {src: "{{ site_state }}/heddle.yaml", dest: /etc/heddle/heddle.yaml, mode: "0644"}
  register: heddle_settings

- name: Note whether the daemons must restart
  ansible.builtin.set_fact: {heddle_renewed: "{{ heddle_program is changed or heddle_settings is changed or certificates_authority is changed }}"}

- name: Run the agent
  ansible.builtin.import_role: {name: agent}
  when: heddle_is_agent

- name: Run the coordinator
  ansible.builtin.import_role: {name: coordinator}
  when: heddle_is_coordinator
