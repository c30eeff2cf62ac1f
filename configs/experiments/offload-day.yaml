name: offload-day
description: >-
  Jobs on a compute cluster and on Swift's storage nodes, while Swift's load follows Wikipedia's requests on 2 March 2009
  (Wikimedia's page counts) at a second to the hour. The peak is 40% of capacity, and a spike to 90% replaces hours 9 and 10.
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
  load: [0.3, 0.29, 0.26, 0.25, 0.26, 0.25, 0.24, 0.22, 0.24, 0.9, 0.9, 0.29,
         0.29, 0.31, 0.35, 0.37, 0.39, 0.4, 0.4, 0.39, 0.4, 0.38, 0.36, 0.32]
  reads: [90, 70, 50]

arms: # These jobs run inside their AMs, so a lower master_share would leave the compute cluster partly idle.
  - {name: compute-only, queue: true, master_share: 1, locality: {policy: heddle}}
  - {name: static, queue: true, master_share: 1, locality: {policy: heddle}, offload: {policy: static}, max_repeats: 1}
  - {name: mplex, queue: true, master_share: 1, locality: {policy: heddle}, offload: {policy: mplex}}
  - {name: heddle, queue: true, master_share: 1, locality: {policy: heddle}, offload: {policy: heddle}}
