---
all:
  vars:
    ansible_user: admin
    ansible_ssh_private_key_file: "{{ inventory_dir }}/key"
    ansible_ssh_common_args: -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={{ inventory_dir }}/known_hosts
    yarn_memory_mb: 4096
    vcpus: 3
    hadoop_container_mb: 768
    hadoop_properties: {yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage: 100}
    policies: {ordering: {policy: heddle}}
  children:
    hadoop_masters:
      hosts:
        node1: {ansible_host: 10.78.0.11}
    hadoop_workers:
      hosts:
        node1:
        node2: {ansible_host: 10.78.0.12}
    swift_nodes:
      hosts:
        node3: {ansible_host: 10.78.0.13}
