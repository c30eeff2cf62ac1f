name: fairshare
description: >-
  Three clusters whose bursts come at different times. Each has one core node, and starts with one of the pool's three.
  Cluster c leaves when its jobs are done.
seed: 1
repeats: 3

testbed:
  hosts: 1
  vms_per_host: 6
  clusters: 3
  pool: 3
  vcpus: 4
  vcpu_share: 0.07

workload:
  block: 2MiB
  replicas: 1
  jobs:
    - {kind: grep, count: 2, maps: 1, cluster: c, at: 0s, mean_gap: 1s}
    - {kind: grep, count: 10, maps: 1, cluster: a, at: 5s, mean_gap: 3s}
    - {kind: grep, count: 4, maps: 1, cluster: b, at: 40s, mean_gap: 2s}
leavers: [c]

arms: # The interval is about the time that a node takes to move, and the threshold a spread of a twentieth of the machines for that long.
  - {name: static, fairshare: {policy: static}, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}}}
  - {name: demand, fairshare: {policy: demand, <<: &quick {interval: 8s, threshold: 0.16}}, <<: *shared}
  - {name: usage, fairshare: {policy: usage, <<: *quick}, <<: *shared}
  - {name: service, fairshare: {policy: service, <<: *quick}, <<: *shared}
  - {name: heddle, fairshare: {policy: heddle}, <<: *shared}
