name: ordering-batch
description: Jobs of several sizes, all due at once. The arms with no number have three workers.
seed: 1
repeats: 3

testbed:
  hosts: 3
  vms_per_host: 1
  vcpus: 4
  vcpu_share: 0.14

workload:
  block: 1MiB
  replicas: 3
  jobs:
    - {kind: grep, count: 2, maps: 1, block: 16MiB, tenant: search}
    - {kind: wordcount, count: 3, maps: 1, tenant: count}
    - {kind: wordcount, count: 1, maps: 1, block: 6MiB, tenant: count}
    - {kind: wordcount, count: 1, maps: 1, block: 15MiB, tenant: count}

arms:
  - {name: fcfs, ordering: {policy: fcfs, workers: 3}, max_repeats: 1, <<: &shared {queue: true, master_share: 1, locality: {policy: heddle}}}
  - {name: capacity, ordering: {policy: capacity, workers: 3}, max_repeats: 1, <<: *shared}
  - {name: tpsp, ordering: {policy: tpsp, workers: 3}, <<: *shared}
  - {name: heddle, ordering: {policy: heddle, workers: 3}, <<: *shared}
  - {name: fcfs-1, ordering: {policy: fcfs, workers: 1}, max_repeats: 1, <<: *shared}
  - {name: capacity-1, ordering: {policy: capacity, workers: 1}, max_repeats: 1, <<: *shared}
  - {name: tpsp-1, ordering: {policy: tpsp, workers: 1}, max_repeats: 1, <<: *shared}
  - {name: heddle-1, ordering: {policy: heddle, workers: 1}, max_repeats: 1, <<: *shared}
  - {name: fcfs-2, ordering: {policy: fcfs, workers: 2}, max_repeats: 1, <<: *shared}
  - {name: capacity-2, ordering: {policy: capacity, workers: 2}, max_repeats: 1, <<: *shared}
  - {name: tpsp-2, ordering: {policy: tpsp, workers: 2}, max_repeats: 1, <<: *shared}
  - {name: heddle-2, ordering: {policy: heddle, workers: 2}, max_repeats: 1, <<: *shared}
  - {name: fcfs-4, ordering: {policy: fcfs, workers: 4}, max_repeats: 1, <<: *shared}
  - {name: capacity-4, ordering: {policy: capacity, workers: 4}, max_repeats: 1, <<: *shared}
  - {name: tpsp-4, ordering: {policy: tpsp, workers: 4}, max_repeats: 1, <<: *shared}
  - {name: heddle-4, ordering: {policy: heddle, workers: 4}, max_repeats: 1, <<: *shared}
  - {name: fcfs-5, ordering: {policy: fcfs, workers: 5}, max_repeats: 1, <<: *shared}
  - {name: capacity-5, ordering: {policy: capacity, workers: 5}, max_repeats: 1, <<: *shared}
  - {name: tpsp-5, ordering: {policy: tpsp, workers: 5}, max_repeats: 1, <<: *shared}
  - {name: heddle-5, ordering: {policy: heddle, workers: 5}, max_repeats: 1, <<: *shared}
  - {name: fcfs-6, ordering: {policy: fcfs, workers: 6}, max_repeats: 1, <<: *shared}
  - {name: capacity-6, ordering: {policy: capacity, workers: 6}, max_repeats: 1, <<: *shared}
  - {name: tpsp-6, ordering: {policy: tpsp, workers: 6}, max_repeats: 1, <<: *shared}
  - {name: heddle-6, ordering: {policy: heddle, workers: 6}, max_repeats: 1, <<: *shared}
