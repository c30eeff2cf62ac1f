name: format1
description: An experiment that sets most keys.
seed: 7
repeats: 1
stall_limit: 10m0s
testbed:
    hosts: 1
    vms_per_host: 4
    clusters: 2
    pool: 2
    vcpus: 2
    vcpu_share: 0.5
    link: 100Mbit
    disk: 8388608
    power_curve: [93.7, 97, 101, 105, 110, 116, 121, 125, 129, 133, 135]
    swift_nodes: 3
    storage_yarn: true
    keystone: true
    storage_cores: 1
workload:
    block: 4194304
    replicas: 1
    mean_gap: 1s
    hot_share: 0.5
    jobs:
        - kind: wordcount
          count: 3
          maps: 2
          reduces: 2
          skew: 1.2
          block: 1048576
          cluster: a
          at: 1s
          mean_gap: 2s
          tenant: analytics
          urgent: true
        - kind: grep
          count: 1
          maps: 2
storage:
    load: [0.02]
    reads: [90, 50]
    sla: 200ms
leavers: [b]
arms:
    - name: stock
      max_repeats: 1
      all_local: true
      only: grep
      host_racks: true
      yarn:
        yarn.scheduler.minimum-allocation-vcores: "1"
      mapred:
        mapreduce.job.ubertask.enable: "true"
    - name: heddle
      queue: true
      shrink: 1
      master_share: 1
      stock_jvms: true
      locality:
        policy: drr-queue
        max_wait: 30s
        queue_blind: true
      offload:
        policy: mplex
      fairshare:
        policy: demand
        signal: jobs
        interval: 8s
        threshold: 0.5
        grow: transient-core
        most_storing: 1
        shrink: graceful
      colocate:
        policy: heddle
      ordering:
        policy: tpsp
        workers: 2
        max_wait: 5m0s
        spare_cores: laggard-most
      spare_cores: 1
