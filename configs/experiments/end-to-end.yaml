name: end-to-end
description: >-
  The locality scenario from submission to output: Hadoop as it comes, Hadoop as a careful administrator
  would tune it, and Heddle with the scheduler settings that it advises.
seed: 1
repeats: 3

testbed:
  hosts: 3
  vms_per_host: 2
  vcpus: 2
  vcpu_share: 0.14
  link: 20Mbit

workload:
  block: 32MiB
  replicas: 1
  mean_gap: 1s
  jobs:
    - {kind: grep, count: 6, maps: 1}
    - {kind: select, count: 4, maps: 2}
    - {kind: grep, count: 2, maps: 5}
    - {kind: select, count: 1, maps: 8}
    - {kind: aggregation, count: 1, maps: 10}

arms:
  - name: stock
    stock_jvms: true
  - name: tuned
    host_racks: true
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 600000 # Longer than a run.
      yarn.scheduler.minimum-allocation-vcores: 0
    mapred: # Uber mode is off because it was slower: such a job reads its input wherever its AM is scheduled.
      yarn.app.mapreduce.am.resource.cpu-vcores: 0
      yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms: 250
      mapreduce.job.reduce.slowstart.completedmaps: 1
  - &heddle
    name: heddle
    stock_jvms: true
    queue: true
    locality: {policy: heddle}
    host_racks: true
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 60000
      yarn.scheduler.maximum-allocation-vcores: 2
  - {name: gated, stock_jvms: true, queue: true, locality: {policy: gated}}
  # Ablation arms: each disables one cause of the speedup.
  - {<<: *heddle, name: no-jvm-options, max_repeats: 1, mapred: {heddle.jvm.options: false}}
  - {<<: *heddle, name: no-packing, max_repeats: 1, mapred: {heddle.pack.bytes: 0}}
  - {<<: *heddle, name: no-inlining, max_repeats: 1, mapred: {mapreduce.job.ubertask.enable: false}}
