name: tpsp-sizes
description: Raj and Dhinesh Babu, ICICT 2014, Figure 5. The files of tpsp-workers at 1 to 5 GB in all, with 6 workers.
testbed: {hosts: 1, vms_per_host: 1, vcpus: 8, vcpu_share: 1}
workload:
  block: 16MiB
  jobs:
    - {kind: wordcount, count: 6, maps: 1, tenant: a}
    - {kind: wordcount, count: 5, maps: 2, tenant: b}
    - {kind: wordcount, count: 4, maps: 4, tenant: a}
    - {kind: wordcount, count: 2, maps: 7, tenant: b}
    - {kind: wordcount, count: 2, maps: 9, tenant: a}
arms: # Each job is packed into one task, as a worker in the paper runs one at a time.
  - {name: fcfs, ordering: {policy: fcfs, workers: 6}, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}, mapred: {heddle.pack.bytes: 1GiB}}}
  - {name: capacity, ordering: {policy: capacity, workers: 6}, <<: *shared}
  - {name: tpsp, ordering: {policy: tpsp, workers: 6}, <<: *shared}
  - {name: heddle, ordering: {policy: heddle, workers: 6}, <<: *shared}
sweep:
  workload.block: [16MiB, 32MiB, 48MiB, 64MiB, 80MiB]
claims:
  - {says: quicker than capacity on 1 GB, figure: makespan_seconds, speedup: true, arm: tpsp, against: capacity, at: block=16MiB, at_least: 1.02,
     otherwise: &idle "Jobs that share a machine overrun their estimates, and pass 2 then hands each worker's list on and leaves it idle. The paper's pseudo-code is loose here."}
  - {says: quicker than capacity on 5 GB, figure: makespan_seconds, speedup: true, arm: tpsp, against: capacity, at: block=80MiB, at_least: 1.02,
     otherwise: *idle}
