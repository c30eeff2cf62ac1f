---
- name: Lease nodes, deploy, run an experiment, and release them whatever happens
  hosts: localhost
  gather_facts: false
  roles: [chameleon]
  tasks:
    - name: Use the nodes
      block:
        # A play that fails would end this one too, so they run as a command.
        - name: Deploy, and run the experiment
          ansible.builtin.command:
            argv:
              - ansible-playbook
              - --inventory={{ chameleon_dir }}/inventory.yml
              - "--extra-vars={{ {'experiment': experiment | default('demo'), 'options': options | default([])} | to_json }}"
              - "{{ playbook_dir }}/deploy.yml"
              - "{{ playbook_dir }}/experiment.yml"
          changed_when: true
      always:
        - name: Release
          ansible.builtin.import_role: {name: chameleon, tasks_from: release}
