name: colocate
description: Every colocate policy, with CPU-bound jobs, disk-bound jobs and an urgent job.
seed: 14
testbed: {hosts: 3, vms_per_host: 1, vcpus: 4, vcpu_share: 0.3, disk: 1MiB, power_curve: proliant-ml110-g5}
workload:
  block: 1MiB
  replicas: 3
  mean_gap: 0s
  jobs:
    - {kind: sequencecount, count: 8, maps: 1}
    - {kind: grep, count: 4, maps: 1, block: 20MiB}
    - {kind: sequencecount, count: 1, maps: 1, block: 3MiB, at: 15s, urgent: true}
arms:
  - {name: none, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}}}
  - {name: exclusive, colocate: {policy: exclusive}, <<: *shared}
  - {name: equal, colocate: {policy: equal}, <<: *shared}
  - {name: proportional, colocate: {policy: proportional}, <<: *shared}
  - {name: heddle, colocate: {policy: heddle}, <<: *shared}
