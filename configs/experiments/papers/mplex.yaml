name: mplex
description: >-
  Rahman and Lama, Tables II to V: 8 workers of 4 cores beside 8 object servers of 2, jobs of 64 maps and 1 to 32 GB, and three loads
  by three mixes of requests. The loads are those of offload-low, -medium and -high, since the paper gives only counts of workers.
testbed: {hosts: 8, vms_per_host: 1, vcpus: 4, vcpu_share: 1, link: 1Gbit, disk: 200MiB, swift_nodes: 8, storage_yarn: true, storage_cores: 16}
workload:
  block: 16MiB
  replicas: 3
  mean_gap: 14s
  jobs:
    - {kind: grep, count: 8, maps: 64}
    - {kind: grep, count: 6, maps: 64, block: 128MiB}
    - {kind: grep, count: 2, maps: 64, block: 512MiB}
    - {kind: wordcount, count: 8, maps: 64, reduces: 2}
    - {kind: wordcount, count: 3, maps: 64, block: 128MiB, reduces: 4}
    - {kind: wordcount, count: 1, maps: 64, block: 512MiB, reduces: 4}
    - {kind: histogram_ratings, count: 6, maps: 64}
    - {kind: histogram_ratings, count: 6, maps: 64, block: 256MiB, reduces: 2}
storage: {load: [0.15], reads: [70]}
arms:
  - {name: compute-only, <<: &shared {queue: true, locality: {policy: "off"}}}
  - {name: static, offload: {policy: static}, <<: *shared}
  - {name: mplex, offload: {policy: mplex}, <<: *shared}
  - {name: heddle, offload: {policy: heddle}, <<: *shared}
sweep:
  storage.load: [[0.15], [0.4], [0.6]]
  storage.reads: [[90], [70], [50]]
claims:
  - {says: 1.7 times the throughput at low load, figure: jobs_per_hour, arm: mplex, against: compute-only, at: "load=0.15,reads=70", published: 1.7,
     otherwise: "Nearly every job that is sent is recalled: one second over the SLA kills them all, and these jobs run for minutes."}
  - {says: a static split gives 1.3 times, figure: jobs_per_hour, arm: static, against: compute-only, at: "load=0.15,reads=70", published: 1.3}
  - {says: little gain at high load, figure: jobs_per_hour, arm: mplex, against: compute-only, at: "load=0.6,reads=70", at_least: 0.95, at_most: 1.2}
  - {says: GET p95 keeps to 150 ms at medium load, figure: storage_get_p95_ms, arm: mplex, at: "load=0.4,reads=70", at_most: 150}
  - {says: a static split breaks the SLA more, figure: sla_violation_fraction, arm: static, against: mplex, at: "load=0.6,reads=70", at_least: 1.5}
