name: combined
description: All five policies together, with two repeats.
seed: 16
repeats: 2
testbed:
  {hosts: 2, vms_per_host: 2, clusters: 2, vcpus: 2, vcpu_share: 0.3, link: 20Mbit, disk: 4MiB, swift_nodes: 3, storage_yarn: true,
   power_curve: poweredge-r720}
workload:
  block: 2MiB
  mean_gap: 500ms
  jobs:
    - {kind: wordcount, count: 4, maps: 1, cluster: a}
    - {kind: histogram_ratings, count: 3, maps: 2, cluster: a}
    - {kind: grep, count: 3, maps: 3, block: 16MiB, cluster: a}
    - {kind: grep, count: 2, maps: 1, block: 16MiB, cluster: b}
storage: {load: [0.25], reads: [90, 70, 50]}
arms:
  - {name: stock}
  - name: papers
    max_repeats: 1
    queue: true
    master_share: 1
    locality: {policy: drr-queue}
    offload: {policy: static}
    fairshare: {policy: demand, interval: 8s, threshold: 0.16}
    colocate: {policy: proportional}
    ordering: {policy: tpsp}
  - name: heddle
    queue: true
    master_share: 1
    locality: {policy: heddle}
    offload: {policy: heddle}
    fairshare: {policy: heddle}
    colocate: {policy: heddle}
    ordering: {policy: heddle}
