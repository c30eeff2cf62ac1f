---
- name: Describe {{ vms_name }}
  ansible.builtin.template: {src: "{{ item }}.j2", dest: "{{ vms_files }}.{{ item }}", mode: "0644"}
  loop: [domain.xml, user-data, network]

- name: Make its disk, unless it has one
  ansible.builtin.command:
    argv: [qemu-img, create, -f, qcow2, -F, qcow2, -b, "{{ vms_directory }}/base.qcow2", "{{ vms_files }}.qcow2", "{{ vms_disk }}"]
    creates: "{{ vms_files }}.qcow2"

- name: Make its first settings
  ansible.builtin.command:
    argv: [cloud-localds, --network-config, "{{ vms_files }}.network", "{{ vms_files }}.seed", "{{ vms_files }}.user-data"]
    creates: "{{ vms_files }}.seed"

- name: Ask libvirt about it
  ansible.builtin.command: {argv: [virsh, domstate, "{{ vms_name }}"]}
  environment: {LC_ALL: C}
  register: vms_state
  changed_when: false
  failed_when: false
  check_mode: false

- name: Define it, and have it start with the machine
  ansible.builtin.command: {argv: "{{ ['virsh'] + item }}"}
  loop: [[define, --validate, "{{ vms_files }}.domain.xml"], [autostart, "{{ vms_name }}"]]
  when: vms_state.rc != 0
  changed_when: true

- name: Start it
  ansible.builtin.command: {argv: [virsh, start, "{{ vms_name }}"]}
  when: "'running' not in vms_state.stdout"
  changed_when: true
