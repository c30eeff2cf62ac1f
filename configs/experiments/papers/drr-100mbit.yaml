name: drr-100mbit
description: >-
  Park et al., HPDC 2012, Figures 7, 8, 10 and 11: 30 VMs of 2 vCPUs on 6 hosts of 6 cores, a 100 Mbit/s switch, and the jobs of Table 2.
testbed: {hosts: 6, vms_per_host: 5, vcpus: 2, vcpu_share: 0.6, link: 100Mbit, disk: 40MiB}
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
    - {kind: select, count: 2, maps: 100}
    - {kind: join, count: 2, maps: 200, reduces: 20}
arms:
  - name: stock # The paper's Fair Scheduler does not use delay scheduling.
    master_share: 0.25
    yarn: {yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler}
  - {name: drr-sync, spare_cores: 2, locality: {policy: drr-sync}}
  - {name: drr-queue, locality: {policy: drr-queue}}
  - {name: drr-queue-blind, locality: {policy: drr-queue, queue_blind: true}}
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
claims:
  - {says: 41% quicker with spare cores, figure: job_seconds_mean, speedup: true, arm: drr-sync, against: stock, published: 1.41}
  - {says: 35% quicker with none, figure: job_seconds_mean, speedup: true, arm: drr-queue, against: stock, published: 1.35}
  - {says: over 95% of requests hardly wait, figure: prompt_core_fraction, arm: drr-queue, at_least: 0.95,
     otherwise: "A core comes free only when a task ends, and these JVM tasks are long beside the paper's, of which we know only the sizes."}
  - {says: a blind choice of replica waits longer, figure: core_wait_seconds_mean, arm: drr-queue-blind, against: drr-queue, at_least: 1.1}
