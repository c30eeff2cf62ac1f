name: fairshare
description: Every fairshare policy, signal, grow mode and shrink mode.
seed: 13
testbed: {hosts: 1, vms_per_host: 8, clusters: 2, pool: 6, vcpus: 2, vcpu_share: 0.5, link: 1Gbit}
workload:
  block: 8MiB
  jobs:
    - {kind: grep, count: 3, maps: 2, cluster: b, at: 0s, mean_gap: 1s}
    - {kind: wordcount, count: 10, maps: 4, cluster: a, at: 5s, mean_gap: 6s}
    - {kind: grep, count: 5, maps: 3, block: 64MiB, cluster: b, at: 60s, mean_gap: 4s}
leavers: [b]
arms:
  - {name: static, fairshare: {policy: static}, <<: &shared {queue: true, master_share: 1, locality: {policy: "off"}}}
  - {name: demand-tasks, fairshare: {policy: demand, <<: &timing {interval: 8s, threshold: 0.16}}, <<: *shared}
  - {name: demand-jobs, fairshare: {policy: demand, signal: jobs, grow: transient-core, most_storing: 2, <<: *timing}, <<: *shared}
  - {name: demand-bytes, fairshare: {policy: demand, signal: bytes, <<: *timing}, <<: *shared}
  - {name: usage-cpu, fairshare: {policy: usage, <<: *timing}, <<: *shared}
  - {name: usage-disk, fairshare: {policy: usage, signal: disk, <<: *timing}, <<: *shared}
  - {name: usage-both, fairshare: {policy: usage, signal: both, <<: *timing}, <<: *shared}
  - {name: service-slowdown, fairshare: {policy: service, <<: *timing}, <<: *shared}
  - {name: service-jobs, fairshare: {policy: service, signal: jobs, <<: *timing}, <<: *shared}
  - {name: service-tasks, fairshare: {policy: service, signal: tasks, <<: *timing}, <<: *shared}
  - {name: preemptive, shrink: 1, fairshare: {policy: static, shrink: preemptive}, <<: *shared}
  - {name: heddle, fairshare: {policy: heddle}, <<: *shared}
