name: calibration
description: >-
  What "heddle bench fit" needs: a job of each common kind, far enough apart to be timed almost alone, and the same few jobs
  with each kind of JVM and on the storage nodes.
seed: 101

testbed:
  hosts: 2
  vms_per_host: 1
  vcpus: 3
  vcpu_share: 0.15
  link: 200Mbit
  swift_nodes: 3
  storage_yarn: true

workload:
  block: 32MiB
  replicas: 2
  jobs:
    - {kind: grep, count: 1, maps: 1, block: 1MiB, at: 0s}
    - {kind: grep, count: 1, maps: 1, block: 64MiB, at: 2s}
    - {kind: grep, count: 1, maps: 3, at: 12s}
    - {kind: select, count: 1, maps: 1, at: 22s}
    - {kind: aggregation, count: 1, maps: 1, at: 28s}
    - {kind: histogram_ratings, count: 1, maps: 1, at: 36s}
    - {kind: wordcount, count: 1, maps: 1, block: 8MiB, at: 42s}
    - {kind: sequencecount, count: 1, maps: 1, block: 2MiB, at: 52s}
    - {kind: invertedindex, count: 1, maps: 2, block: 2MiB, at: 60s}
    - {kind: terasort, count: 1, maps: 2, at: 76s}

storage:
  load: [0.25]
  reads: [90, 50]

arms:
  - {name: queue, stock_jvms: true, <<: &queued {queue: true, master_share: 1, locality: {policy: heddle}}}
  - {name: quick-jvms, only: grep}
  - {name: plain-jvms, only: grep, stock_jvms: true}
  - {name: offloaded, only: grep, offload: {policy: static}, <<: *queued}
