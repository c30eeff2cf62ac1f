name: locality-shared
description: >-
  Two YARN clusters, each with one VM on every host and with its hot data on a host of its own,
  as in Figures 12 and 13 of Park et al., HPDC 2012. A sibling VM cannot run another cluster's map.
seed: 1
repeats: 3

testbed:
  hosts: 3
  vms_per_host: 2
  clusters: 2
  vcpus: 2
  vcpu_share: 0.14
  link: 20Mbit

workload: # Each cluster runs this mix.
  block: 32MiB
  replicas: 1
  mean_gap: 2s
  hot_share: 0.8
  jobs:
    - {kind: grep, count: 2, maps: 1}
    - {kind: select, count: 1, maps: 2}
    - {kind: grep, count: 1, maps: 4}
    - {kind: select, count: 1, maps: 7}

arms:
  - name: delay
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 90000
      yarn.scheduler.fair.locality-delay-rack-ms: 0
  - name: delay-short
    max_repeats: 1
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 25000
      yarn.scheduler.fair.locality-delay-rack-ms: 0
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
