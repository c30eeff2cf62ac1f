certificates: certificates
state_dir: state
coordinator: ${coordinator}
clusters:
  - {name: a, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop,
     jobs: {hadoop_home: "${testdata}/hadoop"}, excludes: {yarn: "${testdata}/unused/yarn-a", hdfs: "${testdata}/unused/hdfs-a"}}
  - {name: b, resource_manager: "http://${hadoop}", webhdfs: "http://${hadoop}", namenode: "${hadoop}", user: hadoop,
     jobs: {hadoop_home: "${testdata}/hadoop"}, excludes: {yarn: "${testdata}/unused/yarn-b", hdfs: "${testdata}/unused/hdfs-b"}}
hosts:
  - name: host1
    agent: ${agent-host1}
    cores: 6
    backend: xl # testdata/bin/xl
    power: none
    node_command: ["${testdata}/bin/node-command"]
    vms:
      - {name: vm1, pool: true, vcpus: 2, memory_mb: 4096}
      - {name: vm2, pool: true, vcpus: 2, memory_mb: 4096}
      - {name: vm3, pool: true, vcpus: 2, memory_mb: 4096}
