name: tpsp-workers
description: >-
  Raj and Dhinesh Babu, ICICT 2014, Figures 4 and 6: 1 GB of text files of several sizes, with 1 to 6 workers. The paper has plots and no figures.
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
  arms.ordering.workers: [1, 2, 3, 4, 5, 6]
claims:
  - {says: more throughput than fcfs with 1 worker, figure: jobs_per_hour, arm: tpsp, against: fcfs, at: workers=1, at_least: 1.02,
     otherwise: "With one worker, no order changes the total time."}
  - {says: more throughput than fcfs with 3 workers, figure: jobs_per_hour, arm: tpsp, against: fcfs, at: workers=3, at_least: 1.02,
     otherwise: &idle "Jobs that share a machine overrun their estimates, and pass 2 then hands each worker's list on and leaves it idle. The paper's pseudo-code is loose here."}
  - {says: more throughput than fcfs with 6 workers, figure: jobs_per_hour, arm: tpsp, against: fcfs, at: workers=6, at_least: 1.02,
     otherwise: *idle}
  - {says: more throughput than capacity with 6 workers, figure: jobs_per_hour, arm: tpsp, against: capacity, at: workers=6, at_least: 1.02,
     otherwise: *idle}
