name: ordering
description: Every ordering policy. The spare_cores rules are omitted, because the simulator reports no task attempts.
seed: 15
testbed: {hosts: 1, vms_per_host: 4, vcpus: 3, vcpu_share: 0.25}
workload:
  block: 1MiB
  mean_gap: 3s
  jobs:
    - {kind: grep, count: 9, maps: 1, block: 16MiB, tenant: small}
    - {kind: wordcount, count: 4, maps: 2, block: 4MiB, tenant: medium}
    - {kind: wordcount, count: 4, maps: 2, block: 24MiB, tenant: large}
arms:
  - {name: fcfs, ordering: {policy: fcfs, workers: 3}, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}}}
  - {name: fair, ordering: {policy: fair, workers: 3}, <<: *shared}
  - {name: capacity, ordering: {policy: capacity, workers: 3}, <<: *shared}
  - {name: shortest-left, ordering: {policy: shortest-left, workers: 3}, <<: *shared}
  - {name: longest-left, ordering: {policy: longest-left, workers: 3}, <<: *shared}
  - {name: tpsp, ordering: {policy: tpsp, workers: 3}, <<: *shared}
  - {name: heddle, ordering: {policy: heddle, workers: 3, max_wait: 2m}, <<: *shared}
