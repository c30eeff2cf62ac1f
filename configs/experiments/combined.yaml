name: combined
description: >-
  All five policies at once: a busy cluster and a quiet one on the same hosts, with slow links and disks, beside a Swift whose users
  take a quarter of its capacity. The machines are the same in every arm.
seed: 1
repeats: 3
stall_limit: 15m # With plain JVMs on one core, stock can take over five minutes to start its first map.

testbed:
  hosts: 2
  vms_per_host: 2
  clusters: 2
  vcpus: 2
  vcpu_share: 0.11
  link: 20Mbit
  disk: 4MiB
  swift_nodes: 3
  storage_yarn: true

workload:
  block: 2MiB
  replicas: 1
  mean_gap: 500ms
  jobs:
    - {kind: wordcount, count: 3, maps: 1, cluster: a}
    - {kind: histogram_ratings, count: 2, maps: 2, cluster: a}
    - {kind: grep, count: 2, maps: 1, block: 16MiB, cluster: a}
    - {kind: grep, count: 2, maps: 1, block: 16MiB, cluster: b}

storage:
  load: [0.25]
  reads: [90, 70, 50]

arms:
  - {name: stock, stock_jvms: true, max_repeats: 1}
  - name: tuned # The scheduler of end-to-end.yaml, with uber mode.
    host_racks: true
    master_share: 1
    yarn: &fair
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 600000
    mapred:
      mapreduce.job.ubertask.enable: true
  - name: tuned-no-uber # The scheduler of end-to-end.yaml.
    host_racks: true
    yarn: {<<: *fair, yarn.scheduler.minimum-allocation-vcores: 0}
    mapred:
      yarn.app.mapreduce.am.resource.cpu-vcores: 0
      yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms: 250
      mapreduce.job.reduce.slowstart.completedmaps: 1
  - &all
    name: heddle
    queue: true
    stock_jvms: true
    master_share: 1
    locality: {policy: heddle}
    offload: {policy: heddle}
    fairshare: {policy: heddle}
    colocate: {policy: heddle}
    ordering: {policy: heddle}
  - {<<: *all, name: no-locality, max_repeats: 1, locality: {policy: "off"}}
  - {<<: *all, name: no-offload, max_repeats: 1, offload: {}}
  - {<<: *all, name: no-fairshare, max_repeats: 1, fairshare: {}}
  - {<<: *all, name: no-colocate, max_repeats: 1, colocate: {}}
  - {<<: *all, name: no-ordering, max_repeats: 1, ordering: {}}
