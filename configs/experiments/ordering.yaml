name: ordering
description: >-
  Jobs arrive at random, and each gets the whole cluster in its turn. As in Facebook's trace, a few of them hold nearly all of the input.
seed: 1
repeats: 3

testbed:
  hosts: 1
  vms_per_host: 1
  vcpus: 6
  vcpu_share: 0.28

workload:
  block: 1MiB
  replicas: 1
  mean_gap: 3500ms
  jobs:
    - {kind: grep, count: 8, maps: 1, block: 4MiB, tenant: small}
    - {kind: wordcount, count: 5, maps: 1, tenant: small}
    - {kind: wordcount, count: 2, maps: 1, block: 96MiB, tenant: large}

arms:
  - {name: fcfs, ordering: {policy: fcfs, workers: 1}, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}}}
  - {name: capacity, ordering: {policy: capacity, workers: 1}, max_repeats: 1, <<: *shared}
  - {name: tpsp, ordering: {policy: tpsp, workers: 1}, <<: *shared}
  - {name: heddle, ordering: {policy: heddle, workers: 1}, <<: *shared}
  - {name: unordered, max_repeats: 1, <<: *shared} # Every job is submitted to YARN on arrival.
