---
- name: Release the nodes and their lease
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Release
      ansible.builtin.import_role: {name: chameleon, tasks_from: release}
