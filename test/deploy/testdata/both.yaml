name: both
description: A few small jobs, on the compute cluster alone and on both.
testbed: {swift_nodes: 3, storage_yarn: true, vcpus: 1}
workload:
  block: 1MiB
  jobs:
    - {kind: wordcount, count: 2, maps: 1}
    - {kind: grep, count: 1, maps: 2}
storage: {load: [0.05], reads: [90], sla: 2s}
arms:
  - {name: stock}
  - {name: heddle, queue: true, locality: {policy: heddle}, offload: {policy: static}}
