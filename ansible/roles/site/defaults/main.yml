---
# On the control machine: certificates, passwords, and Hadoop's jars.
site_state: "{{ inventory_dir }}/heddle-state"
site_heddle: "{{ lookup('first_found', [playbook_dir ~ '/../bin/heddle', '/usr/local/bin/heddle', '/usr/bin/heddle']) }}"
