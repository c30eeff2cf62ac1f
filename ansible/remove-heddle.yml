---
- name: Remove Heddle, and leave Hadoop, Swift, their data and /var/lib/heddle
  hosts: all
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Stop and remove it
      ansible.builtin.import_role: {name: heddle, tasks_from: remove}
