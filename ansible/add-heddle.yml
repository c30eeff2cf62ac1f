---
- name: Add Heddle to a cluster that is already running
  hosts: all
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: heddle
      heddle_text: "{{ lookup('file', heddle_file | default(inventory_dir ~ '/heddle.yaml'), rstrip=false) }}"
