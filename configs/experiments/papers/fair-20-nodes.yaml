name: fair-20-nodes
description: >-
  Ghit and Epema, Figure 1: the time to remove a part of 20 nodes that each store 10 GB, on two networks, while WordCount runs
  or long before it does. Five nodes share a host, whose link has the rate of all five.
testbed: {hosts: 4, vms_per_host: 5, pool: 4, vcpus: 8, vcpu_share: 1, link: 5Gbit, disk: 100MiB}
stall_limit: 1h
workload:
  block: 128MiB
  replicas: 3
  jobs:
    - {kind: wordcount, count: 1, maps: 500, reduces: 8, at: 0s}
arms:
  - {name: remove-fifth, shrink: 4, <<: &shared {queue: true, locality: {policy: "off"}, fairshare: {policy: static, grow: transient-core}}}
  - {name: remove-two-fifths, shrink: 8, <<: *shared}
  - {name: remove-four-fifths, shrink: 16, <<: *shared}
sweep:
  testbed.link: [5Gbit, 100Gbit]
  workload.jobs.at: [0s, 1h]
claims:
  - {says: removing more nodes takes longer, figure: node_leave_seconds_max, arm: remove-four-fifths, against: remove-fifth, at: "link=5Gbit,at=1h", at_least: 1.2}
  - {says: 20 times the network saves under 20%, figure: node_leave_seconds_max, arm: remove-two-fifths, at: "link=100Gbit,at=1h", against_at: "link=5Gbit,at=1h", at_least: 0.8}
  - {says: a running job slows the removal, figure: node_leave_seconds_max, arm: remove-two-fifths, at: "link=5Gbit,at=0s", against_at: "link=5Gbit,at=1h", at_least: 1.05}
