name: drr-1gbit
description: Park et al., HPDC 2012, Figure 9. The cluster of drr-100mbit on a 1 Gbit/s switch, with all of Table 2.
testbed: {hosts: 6, vms_per_host: 5, vcpus: 2, vcpu_share: 0.6, link: 1Gbit, disk: 40MiB}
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
    - {kind: aggregation, count: 2, maps: 300, reduces: 30}
    - {kind: grep, count: 2, maps: 400}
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
      yarn.scheduler.maximum-allocation-vcores: 2
claims:
  - {says: 5% quicker on a fast switch, figure: job_seconds_mean, speedup: true, arm: drr-sync, against: stock, published: 1.05,
     otherwise: "At 1 Gbit/s a remote read is hidden behind the map's own CPU time, so only the cost of steering is left."}
