---
- name: Lease and boot Chameleon nodes, and write their inventory
  hosts: localhost
  gather_facts: false
  roles: [chameleon]
