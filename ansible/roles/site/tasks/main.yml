---
- name: Wait for SSH
  ansible.builtin.wait_for_connection: {timeout: 600}

- name: Read the machine
  ansible.builtin.setup: {gather_subset: [network, hardware]}

- name: Refuse other systems
  ansible.builtin.assert:
    that: ansible_facts.os_family == 'Debian' and ansible_facts.service_mgr == 'systemd'
    fail_msg: "{{ inventory_hostname }} must run Debian or Ubuntu, with systemd"
    quiet: true

- name: Note the address at which the others reach it
  ansible.builtin.set_fact:
    site_address: "{{ address | default(ansible_facts.default_ipv4.address | default(ansible_facts.all_ipv4_addresses[0])) }}"

- name: Make the state directory
  ansible.builtin.file: {path: "{{ site_state }}", state: directory, mode: "0700"}
  delegate_to: localhost
  become: false
  run_once: true # noqa: run-once[task]
