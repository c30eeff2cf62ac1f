name: drr-clusters
description: >-
  Park et al., HPDC 2012, Figures 12 and 13: 1, 2 and 4 clusters on the same 6 hosts. They have 24, 12 and 6 VMs where the paper's have
  30, 15 and 7, so that each has the same part of every host. Each runs the small jobs of Table 2.
testbed: {hosts: 6, vms_per_host: 4, vcpus: 2, vcpu_share: 0.75, link: 100Mbit, disk: 40MiB}
workload:
  block: 128MiB
  replicas: 3
  mean_gap: 14s
  jobs:
    - {kind: grep, count: 20, maps: 1}
    - {kind: select, count: 15, maps: 2}
    - {kind: grep, count: 10, maps: 5}
    - {kind: select, count: 6, maps: 10}
    - {kind: grep, count: 6, maps: 20}
    - {kind: aggregation, count: 1, maps: 50, reduces: 5}
arms:
  - name: stock # The paper's Fair Scheduler does not use delay scheduling.
    master_share: 0.25
    yarn: {yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler}
  - {name: drr-queue, locality: {policy: drr-queue}}
  - name: heddle # With the settings that "heddle doctor" advises.
    locality: {policy: heddle}
    master_share: 0.25
    host_racks: true
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 60000
      yarn.scheduler.maximum-allocation-vcores: 2
sweep:
  testbed.clusters: [1, 2, 4]
claims:
  - {says: it helps with 1 cluster, figure: job_seconds_mean, speedup: true, arm: drr-queue, against: stock, at: clusters=1, at_least: 1.05}
  - {says: it helps with 2 clusters, figure: job_seconds_mean, speedup: true, arm: drr-queue, against: stock, at: clusters=2, at_least: 1.05}
  - {says: it helps with 4 clusters, figure: job_seconds_mean, speedup: true, arm: drr-queue, against: stock, at: clusters=4, at_least: 1.05}
