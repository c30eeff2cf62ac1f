name: e-dryad
description: >-
  Xiong and Kansal, Table 1 and Figure 4: a disk-bound sort and a CPU-bound count of words, each of which can fill the 32 nodes.
  The paper gives no sizes, so the two take about as long alone. The sort is urgent only so that its time is reported.
testbed: {hosts: 32, vms_per_host: 1, vcpus: 4, vcpu_share: 1, link: 1Gbit, disk: 20MiB, power_curve: proliant-ml110-g5}
workload:
  block: 128MiB
  replicas: 3
  jobs:
    - {kind: terasort, count: 1, maps: 1024, reduces: 64, urgent: true}
    - {kind: wordcount, count: 1, maps: 1024, block: 48MiB, reduces: 8}
arms:
  - {name: exclusive, colocate: {policy: exclusive}, <<: &shared {queue: true, locality: {policy: "off"}}}
  - {name: equal, colocate: {policy: equal}, <<: *shared}
  - {name: proportional, colocate: {policy: proportional}, <<: *shared}
  - {name: heddle, colocate: {policy: heddle}, <<: *shared}
claims:
  - {says: equal shares save 17.0% of the energy, figure: joules, arm: equal, against: exclusive, published: 0.83}
  - {says: proportional shares save 20.4%, figure: joules, arm: proportional, against: exclusive, published: 0.796}
  - {says: the sort is 34.9% slower under equal, figure: urgent_run_seconds, arm: equal, against: exclusive, published: 1.349,
     otherwise: &little "This sort needs little CPU, so a smaller share hardly slows it. The paper does not give its jobs' use of the CPU."}
  - {says: and 54.2% under proportional, figure: urgent_run_seconds, arm: proportional, against: exclusive, published: 1.542,
     otherwise: *little}
