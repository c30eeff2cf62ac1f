name: fairshare-micro
description: >-
  The paper's two micro-experiments, on a cluster of six nodes: WordCount and Sort against the part of the nodes that store,
  and the time to remove a part of them while WordCount runs.
seed: 1

testbed:
  hosts: 2
  vms_per_host: 3
  pool: 2
  vcpus: 2
  vcpu_share: 0.14
  link: 100Mbit

workload:
  block: 4MiB
  replicas: 1
  jobs:
    - {kind: wordcount, count: 1, maps: 6}
    - {kind: terasort, count: 1, maps: 6, block: 8MiB}

arms:
  - {name: wordcount-third, only: wordcount, fairshare: &third {policy: static}, <<: &shared {queue: true, locality: {policy: "off"}}}
  - {name: sort-third, only: terasort, fairshare: *third, <<: *shared}
  - {name: wordcount-two-thirds, only: wordcount, fairshare: &most {policy: static, grow: transient-core, most_storing: 2}, <<: *shared}
  - {name: sort-two-thirds, only: terasort, fairshare: *most, <<: *shared}
  - {name: wordcount-all, only: wordcount, fairshare: &all {policy: static, grow: transient-core}, <<: *shared}
  - {name: sort-all, only: terasort, fairshare: *all, <<: *shared}
  - {name: remove-third, only: wordcount, shrink: 2, fairshare: *all, <<: *shared}
  - {name: remove-two-thirds, only: wordcount, shrink: 4, fairshare: *all, <<: *shared}
  - {name: preempt-two-thirds, only: wordcount, shrink: 4, fairshare: {policy: static, grow: transient-core, shrink: preemptive}, <<: *shared}
