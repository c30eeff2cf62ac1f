name: drr-ec2
description: >-
  Park et al., HPDC 2012, section 4.2.1: 100 nodes of 6 cores with 2 spare, and the jobs of Table 1. The paper gives neither
  the network nor the disks, and draws arrivals as Zaharia et al. do, 14 s apart on average.
testbed: {hosts: 100, vms_per_host: 1, vcpus: 6, vcpu_share: 1, link: 1Gbit, disk: 200MiB}
workload:
  block: 128MiB
  replicas: 3
  mean_gap: 14s
  jobs:
    - {kind: grep, count: 30, maps: 1}
    - {kind: select, count: 20, maps: 2}
    - {kind: grep, count: 15, maps: 5}
    - {kind: select, count: 10, maps: 10}
    - {kind: aggregation, count: 5, maps: 32, reduces: 3}
    - {kind: grep, count: 5, maps: 35}
    - {kind: invertedindex, count: 5, maps: 50, reduces: 5}
    - {kind: select, count: 5, maps: 100}
    - {kind: invertedindex, count: 4, maps: 150, reduces: 15}
    - {kind: join, count: 2, maps: 200, reduces: 20}
    - {kind: aggregation, count: 2, maps: 300, reduces: 30}
    - {kind: grep, count: 2, maps: 400}
    - {kind: join, count: 1, maps: 600, reduces: 60}
    - {kind: aggregation, count: 2, maps: 800, reduces: 80}
    - {kind: select, count: 1, maps: 3000}
    - {kind: grep, count: 2, maps: 5000}
arms:
  - name: stock # The paper's Fair Scheduler does not use delay scheduling.
    master_share: 0.25
    yarn: {yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler}
  - {name: drr-sync, spare_cores: 2, locality: {policy: drr-sync}}
  - name: heddle # With the settings that "heddle doctor" advises.
    locality: {policy: heddle}
    spare_cores: 2
    master_share: 0.25
    host_racks: true
    yarn:
      yarn.resourcemanager.scheduler.class: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler
      yarn.scheduler.fair.continuous-scheduling-enabled: true
      yarn.scheduler.fair.locality-delay-node-ms: 1000
      yarn.scheduler.fair.locality-delay-rack-ms: 60000
      yarn.scheduler.maximum-allocation-vcores: 6
claims:
  - {says: jobs are 15% quicker on 100 nodes, figure: job_seconds_mean, speedup: true, arm: drr-sync, against: stock, published: 1.15,
     otherwise: "With three replicas and free slots, stock YARN already runs most maps on their data. The paper's network was shared, and is not given."}
  - {says: almost all maps are local, figure: local_map_fraction, arm: drr-sync, at_least: 0.9}
