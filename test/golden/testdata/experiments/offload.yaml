name: offload
description: Every offload policy. The mplex arm trains its model.
seed: 12
testbed: {hosts: 2, vms_per_host: 1, vcpus: 2, vcpu_share: 0.3, swift_nodes: 3, storage_yarn: true}
workload:
  block: 4MiB
  replicas: 2
  mean_gap: 2s
  jobs:
    - {kind: grep, count: 5, maps: 1}
    - {kind: grep, count: 2, maps: 4}
    - {kind: wordcount, count: 5, maps: 1}
    - {kind: histogram_ratings, count: 3, maps: 2}
storage: {load: [0.4], reads: [90, 70, 50]}
arms:
  - {name: compute-only, <<: &shared {queue: true, master_share: 1, locality: {policy: heddle}}}
  - {name: static, offload: {policy: static}, <<: *shared}
  - {name: mplex, offload: {policy: mplex}, <<: *shared}
  - {name: heddle, offload: {policy: heddle}, <<: *shared}
