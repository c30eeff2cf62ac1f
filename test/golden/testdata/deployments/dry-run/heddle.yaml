certificates: certificates
state_dir: state
coordinator: ${coordinator}
locality: {policy: heddle}
clusters:
  - {name: a, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop}
hosts:
  - name: host1
    agent: ${agent-host1}
    cores: 4
    vms:
      - {name: vm1, cluster: a, cgroup: golden/vm1, vcpus: 2, memory_mb: 4096}
      - {name: vm2, cluster: a, cgroup: golden/vm2, vcpus: 2, memory_mb: 4096}
