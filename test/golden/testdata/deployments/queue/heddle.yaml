certificates: certificates
state_dir: state
coordinator: ${coordinator}
locality: {policy: "off"}
clusters:
  - {name: a, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop,
     jobs: {hadoop_home: "${testdata}/hadoop", max_running: 1}}
hosts:
  - name: host1
    agent: ${agent-host1}
    cores: 2
    vms:
      - {name: vm1, cluster: a, cgroup: golden/vm1, vcpus: 2, memory_mb: 4096}
