---
# Copy this to a directory of its own. The playbooks keep certificates and passwords beside it, in heddle-state.
all:
  vars:
    ansible_user: ubuntu
  children:
    hadoop_masters: # One for each cluster. The first runs the coordinator.
      hosts:
        node1: {ansible_host: 192.0.2.1}
    hadoop_workers:
      hosts:
        node1:
        node2: {ansible_host: 192.0.2.2}
        # vm1: {ansible_host: 192.0.2.11, vm_host: big1, vcpus: 4}
    swift_nodes: # Leave these out for no Swift. The first runs the proxies and the storage cluster's masters.
      hosts:
        node3: {ansible_host: 192.0.2.3}
    # hypervisors:
    #   hosts:
    #     big1: {ansible_host: 192.0.2.10}
