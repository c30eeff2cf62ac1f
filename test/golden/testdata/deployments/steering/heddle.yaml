certificates: certificates
state_dir: state
coordinator: ${coordinator}
clusters:
  - {name: a, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop}
hosts:
  - name: host1
    agent: ${agent-host1}
    cores: 4
    vms:
      - {name: vm1, cluster: a, cgroup: golden/vm1, disk: 100MiB, max_vcpus: 3, vcpus: 2, memory_mb: 4096}
      - {name: vm2, cluster: a, cgroup: golden/vm2, vcpus: 2, memory_mb: 4096}
  - name: host2
    agent: ${agent-host2}
    cores: 6
    vms:
      - {name: vm3, cluster: a, cgroup: golden/vm3, exclude: true, vcpus: 2, memory_mb: 4096}
      - {name: vm4, cluster: a, cgroup: golden/vm4, vcpus: 2, memory_mb: 4096}
      - {name: vm5, cluster: a, cgroup: golden/vm5, vcpus: 2, memory_mb: 4096}
  - name: host3
    agent: ${agent-host3}
    cores: 2
    vms:
      - {name: vm6, cluster: a, cgroup: golden/vm6, vcpus: 2, memory_mb: 4096}
