name: fair-40-nodes
description: >-
  Ghit and Epema, Figure 2: WordCount on 40 GB and Sort on 50 GB, when all of 40 nodes store, or half, or a quarter.
  Four nodes share a host, whose link has the rate of all four.
testbed: {hosts: 10, vms_per_host: 4, pool: 3, vcpus: 8, vcpu_share: 1, link: 4Gbit, disk: 100MiB}
workload:
  block: 128MiB
  replicas: 3
  jobs:
    - {kind: wordcount, count: 1, maps: 320, reduces: 40}
    - {kind: terasort, count: 1, maps: 400, reduces: 160}
arms:
  - {name: wordcount-all, only: wordcount, fairshare: &all {policy: static, grow: transient-core}, <<: &shared {queue: true, locality: {policy: "off"}}}
  - {name: sort-all, only: terasort, fairshare: *all, <<: *shared}
  - {name: wordcount-half, only: wordcount, fairshare: &half {policy: static, grow: transient-core, most_storing: 10}, <<: *shared}
  - {name: sort-half, only: terasort, fairshare: *half, <<: *shared}
  - {name: wordcount-quarter, only: wordcount, fairshare: &quarter {policy: static}, <<: *shared}
  - {name: sort-quarter, only: terasort, fairshare: *quarter, <<: *shared}
claims:
  - {says: WordCount scales on transient nodes, figure: makespan_seconds, arm: wordcount-quarter, against: wordcount-all, at_most: 1.2}
  - {says: Sort does not, figure: makespan_seconds, arm: sort-quarter, against: sort-all, at_least: 1.2}
