name: offload-medium
description: Jobs on a compute cluster and on Swift's storage nodes, while users take 40% of Swift's capacity.
seed: 1
repeats: 3

testbed:
  hosts: 3
  vms_per_host: 1
  vcpus: 2
  vcpu_share: 0.15
  swift_nodes: 3
  storage_yarn: true

workload: # The mix of the MPLEX paper's Table V: 40% grep, 30% wordcount, 30% histogram_ratings.
  block: 4MiB
  replicas: 3
  mean_gap: 500ms
  jobs:
    - {kind: grep, count: 5, maps: 1}
    - {kind: grep, count: 3, maps: 4}
    - {kind: wordcount, count: 6, maps: 1}
    - {kind: histogram_ratings, count: 4, maps: 1}
    - {kind: histogram_ratings, count: 2, maps: 4}

storage:
  load: [0.4]
  reads: [90, 70, 50]

arms: # These jobs run inside their AMs, so a lower master_share would leave the compute cluster partly idle.
  - {name: compute-only, queue: true, master_share: 1, locality: {policy: heddle}}
  - {name: static, queue: true, master_share: 1, locality: {policy: heddle}, offload: {policy: static}, max_repeats: 1}
  - {name: mplex, queue: true, master_share: 1, locality: {policy: heddle}, offload: {policy: mplex}}
  - {name: heddle, queue: true, master_share: 1, locality: {policy: heddle}, offload: {policy: heddle}}
