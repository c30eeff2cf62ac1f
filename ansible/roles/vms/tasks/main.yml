---
- name: Install libvirt
  ansible.builtin.apt:
    name: [libvirt-daemon-system, libvirt-clients, qemu-system-x86, qemu-utils, cloud-image-utils]
    install_recommends: false
    cache_valid_time: 86400

- name: Make the directory
  ansible.builtin.file: {path: "{{ vms_directory }}", state: directory, mode: "0755"}

# Every VM's disk rests on it, so it is never replaced.
- name: Look for the image
  ansible.builtin.stat: {path: "{{ vms_directory }}/base.qcow2", get_checksum: false}
  register: vms_base

- name: Fetch it
  ansible.builtin.get_url:
    url: "{{ 'file://' ~ vms_image if vms_image is abs else vms_image }}"
    checksum: "{{ vms_image_checksum | default(omit) }}"
    dest: "{{ vms_directory }}/base.qcow2"
    mode: "0644"
  when: not vms_base.stat.exists

- name: Create each VM
  ansible.builtin.include_tasks: guest.yml
  loop: "{{ groups['hadoop_workers'] | map('extract', hostvars) | selectattr('vm_host', 'defined') | selectattr('vm_host', 'eq', inventory_hostname)
    | map(attribute='inventory_hostname') | list }}"
  loop_control: {loop_var: vms_name}
  vars:
    vms_guest: "{{ hostvars[vms_name] }}"
    vms_files: "{{ vms_directory }}/{{ vms_name }}"
