name: locality
description: Every locality policy, with and without the queue, on two clusters that share hosts.
seed: 11
testbed: {hosts: 3, vms_per_host: 4, clusters: 2, vcpus: 2, vcpu_share: 0.5, link: 20Mbit}
workload:
  block: 32MiB
  mean_gap: 1s
  hot_share: 0.4
  jobs:
    - {kind: grep, count: 4, maps: 1, cluster: a}
    - {kind: select, count: 3, maps: 4, cluster: a}
    - {kind: aggregation, count: 1, maps: 10, reduces: 2, cluster: a}
    - {kind: grep, count: 2, maps: 3, cluster: b}
arms:
  - {name: stock, stock_jvms: true}
  - {name: all-local, all_local: true}
  - name: delay
    host_racks: true
    yarn: &fair
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 60000
      yarn.scheduler.maximum-allocation-vcores: 2
    mapred: {mapreduce.job.ubertask.enable: true}
  - {name: "off", locality: {policy: "off"}}
  - {name: drr-sync, spare_cores: 2, locality: {policy: drr-sync}}
  - {name: drr-queue, locality: {policy: drr-queue}}
  - {name: gated, locality: {policy: gated}}
  - {name: heddle, locality: {policy: heddle}}
  - {name: off-queued, queue: true, locality: {policy: "off"}}
  - {name: drr-sync-queued, queue: true, spare_cores: 2, locality: {policy: drr-sync}}
  - {name: drr-queue-queued, queue: true, locality: {policy: drr-queue, queue_blind: true, max_wait: 20s}}
  - {name: gated-queued, queue: true, locality: {policy: gated}}
  - {name: heddle-queued, queue: true, locality: {policy: heddle, max_overcommit: 1.5}, host_racks: true, yarn: *fair}
