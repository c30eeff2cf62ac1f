name: format1-sweep
seed: 3
repeats: 1
stall_limit: 5m0s
testbed:
    hosts: 2
    vms_per_host: 1
    clusters: 1
    vcpus: 2
    vcpu_share: 0.5
    link: 1000Mbit
workload:
    block: 8388608
    replicas: 1
    mean_gap: 1s
    jobs:
        - kind: grep
          count: 2
          maps: 2
arms:
    - name: stock
    - name: heddle
      queue: true
      locality:
        policy: heddle
