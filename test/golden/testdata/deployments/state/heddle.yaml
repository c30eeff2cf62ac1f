certificates: certificates
state_dir: state
coordinator: ${coordinator}
fairshare: {policy: static}
clusters:
  - {name: a, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop}
  - {name: b, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop}
  - {name: c, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop}
hosts:
  - name: host1
    agent: ${agent-host1}
    cores: 6
    vms:
      - {name: vm1, cluster: a, cgroup: golden/vm1, vcpus: 2, memory_mb: 4096}
      - {name: vm2, cluster: b, cgroup: golden/vm2, vcpus: 2, memory_mb: 4096}
      - {name: vm3, cluster: c, cgroup: golden/vm3, vcpus: 2, memory_mb: 4096}
