name: locality
description: >-
  Mostly small jobs on one cluster whose hosts have slow uplinks and no spare cores.
  The mix is shaped like Table 2 of Park et al., HPDC 2012.
seed: 1
repeats: 3

testbed:
  hosts: 3
  vms_per_host: 2
  vcpus: 2
  vcpu_share: 0.14
  link: 20Mbit # Meant to make all-local 1.5 to 1.8 times stock; docs/results.md has the measured ratio.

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
  - name: all-local
    all_local: true
    max_repeats: 1
  - name: delay
    host_racks: true
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 600000 # Longer than a run.
  - name: drr-sync
    max_repeats: 1
    spare_cores: 2
    locality: {policy: drr-sync}
  - name: drr-queue
    locality: {policy: drr-queue}
  - name: gated
    locality: {policy: gated}
  - name: heddle # With the settings that "heddle doctor" advises.
    locality: {policy: heddle}
    host_racks: true
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 15000 # About the remote read of one block.
      yarn.scheduler.maximum-allocation-vcores: 2
