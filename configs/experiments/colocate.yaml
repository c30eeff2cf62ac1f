name: colocate
description: >-
  CPU-bound and disk-bound jobs, all due at once, with an urgent one later. Energy is modelled from measured utilisation, on the
  SPECpower curve of a server of the e-Dryad paper's time.
seed: 1
repeats: 3

testbed:
  hosts: 3
  vms_per_host: 1
  vcpus: 4
  vcpu_share: 0.14
  disk: 1MiB
  power_curve: proliant-ml110-g5

workload: # The two kinds need the disks and the cores for about as long.
  block: 1MiB
  replicas: 3
  mean_gap: 0s
  jobs:
    - {kind: sequencecount, count: 12, maps: 1}
    - {kind: grep, count: 6, maps: 1, block: 20MiB}
    - {kind: sequencecount, count: 1, maps: 1, block: 3MiB, at: 15s, urgent: true}

arms:
  - {name: exclusive, colocate: {policy: exclusive}, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}}}
  - {name: stock, <<: *shared}
  - {name: equal, colocate: {policy: equal}, max_repeats: 1, <<: *shared}
  - {name: proportional, colocate: {policy: proportional}, <<: *shared}
  - {name: heddle, colocate: {policy: heddle}, <<: *shared}
