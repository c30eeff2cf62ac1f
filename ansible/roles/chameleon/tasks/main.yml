---
- name: Keep one lease to a directory
  ansible.builtin.assert:
    that: [chameleon_key is defined, (chameleon_dir ~ '/lease') is not file, chameleon_nodes | int > chameleon_swift_nodes | int + 1]
    fail_msg: Give chameleon_key and two nodes more than Swift's. If {{ chameleon_dir }}/lease exists, run chameleon-release.yml first.
    quiet: true

- name: Name the lease
  ansible.builtin.set_fact: {chameleon_name: "heddle-{{ now(utc=true, fmt='%Y%m%d-%H%M%S') }}-{{ 10000 | random }}"}

- name: Make the directory
  ansible.builtin.file: {path: "{{ chameleon_dir }}", state: directory, mode: "0700"}

# Written first, so that whatever is then made can be released.
- name: Note the name
  ansible.builtin.copy: {content: "{{ chameleon_name }}", dest: "{{ chameleon_dir }}/lease", mode: "0600"}

- name: Lease and boot, or else release
  block:
    - name: Lease and boot
      ansible.builtin.import_tasks: boot.yml
  rescue:
    - name: Release
      ansible.builtin.import_tasks: release.yml

    - name: Fail
      ansible.builtin.fail: {msg: "The nodes could not be had, and the lease has been released."}
