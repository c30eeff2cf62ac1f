---
- name: Create the VMs
  hosts: hypervisors
  become: true
  any_errors_fatal: true
  roles: [vms]

- name: Deploy Hadoop, Swift and Heddle
  hosts: hadoop_masters:hadoop_workers:swift_nodes:hypervisors
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: members
    - role: firewall
      firewall_name: cluster
      firewall_tcp: "{{ members_ports }}"
    - role: hadoop
      when: members_cluster != ''
    - role: swift
      when: "'swift_nodes' in group_names"
    - role: heddle
      heddle_text: "{{ lookup('template', 'templates/heddle.yaml.j2') }}"
      heddle_environment: "{{ members_environment }}"
      heddle_groups: [hadoop]
