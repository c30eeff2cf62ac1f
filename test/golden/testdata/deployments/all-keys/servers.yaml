# Every key of the status response has a non-zero value. vm2 to vm6 cover the remaining texts of the "why" column.
coordinator:
  /v1/status:
    policy: heddle
    dry_run: true
    aside: fallback reason
    error: action error
    degraded: observation error
    held_jobs: 3
    hosts:
      - {name: host1, cores: 16, cpu: 0.75, memory: 0.5, energy: {joules: 540000, seconds: 3600, source: dcmi}, error: agent error}
    vms:
      - <<: &vm
          host: host1
          cluster: a
          base: {memory_mb: 4096, vcores: 4}
          min_vcpus: 1
          max_vcpus: 8
          vcpus: 5
          up: true
          yarn_size: {memory_mb: 5120, vcores: 6}
          yarn_used: {memory_mb: 3072, vcores: 3}
          idle_masters: 2
        name: vm1
        cpu: 3.5
        partition: gpu
        excluded: true
        resize_disabled: resize error
        disk: 1048576
        shared: true
        pool: true
        stores: true
        leaving: true
        why: change reason
        stuck: decommissioning error
      - {<<: *vm, name: vm2, leaving: true}
      - {<<: *vm, name: vm3, pool: true, cluster: ""}
      - {<<: *vm, name: vm4, up: false}
      - {<<: *vm, name: vm5, resize_disabled: resize error}
      - {<<: *vm, name: vm6, why: change reason}
    waiting:
      - {app: application_1_0001, cluster: a, master: true, count: 7, data_on: {vm1: 2, vm2: 1}, seconds: 12.25}
    decisions:
      - {time: "2020-01-02T03:04:05Z", what: decision text, why: decision reason}
    offload:
      policy: mplex
      problem: monitor error
      waiting: 4
      on_storage: 2
      sample:
        time: "2020-01-02T03:04:06Z"
        traffic: {gets: 90, puts: 10, slow: 6, errors: 1, bytes: 65536, p95_ms: 180.5}
        load: 1.25
        queues:
          - {running: 1, waiting: 2, containers: 3, waiting_containers: 4}
          - {running: 5, waiting: 6, containers: 7, waiting_containers: 8}
        nodes: {idle: 0.25, batch: 0.125}
    fairshare:
      policy: demand
      discrimination: 6.25
      refused: drain error
      clusters:
        - {name: a, absent: true, max_nodes: 2, weight: 0.25, vcpus: 10, pool_nodes: 1, discrimination: -2.5}
        - {name: b, max_nodes: 4, weight: 0.75, vcpus: 20, pool_nodes: 3, discrimination: 2.5}
hadoop: {}
agent-host1: {}
