# Two applications have pending requests, and no VM has idle CPU. vm5 has no NodeManager, and the agent on host3 is in a dry run.
hadoop:
  /ws/v1/cluster/info: {clusterInfo: {hadoopVersion: 3.5.0}}
  /conf: {properties: [{key: yarn.scheduler.maximum-allocation-vcores, value: "2"}]}
  /ws/v1/cluster/scheduler-overview: {schedulerType: Fair Scheduler, minimumAllocation: {memory: 512, vCores: 1}, applicationPriority: 0}
  /ws/v1/cluster/nodes:
    nodes:
      node:
        - {id: "vm1:8041", nodeHostName: vm1, state: RUNNING, usedResource: {memory: 2048, vCores: 2},
           availableResource: {memory: 2048, vCores: 0}, totalResource: {memory: 4096, vCores: 2}}
        - {id: "vm2:8041", nodeHostName: vm2, state: RUNNING, usedResource: {memory: 2048, vCores: 2},
           availableResource: {memory: 2048, vCores: 0}, totalResource: {memory: 4096, vCores: 2}}
        - {id: "vm3:8041", nodeHostName: vm3, state: RUNNING, usedResource: {memory: 2048, vCores: 2},
           availableResource: {memory: 2048, vCores: 0}, totalResource: {memory: 4096, vCores: 2}}
        - {id: "vm4:8041", nodeHostName: vm4, state: RUNNING, usedResource: {memory: 2048, vCores: 2},
           availableResource: {memory: 2048, vCores: 0}, totalResource: {memory: 4096, vCores: 2}, nodeLabels: [gpu]}
        - {id: "vm6:8041", nodeHostName: vm6, state: RUNNING, usedResource: {memory: 2048, vCores: 2},
           availableResource: {memory: 2048, vCores: 0}, totalResource: {memory: 4096, vCores: 2}}
  /ws/v1/cluster/apps:
    apps:
      app:
        - id: application_1_0001
          user: alice
          state: RUNNING
          applicationType: SPARK
          amHostHttpAddress: "vm1:8042"
          runningContainers: 10
          resourceRequests:
            - {priority: 20, resourceName: "*", numContainers: 3, capability: {memory: 1024, vCores: 1}}
            - {priority: 20, resourceName: "vm1", numContainers: 2, capability: {memory: 1024, vCores: 1}}
            - {priority: 20, resourceName: "vm2", numContainers: 1, capability: {memory: 1024, vCores: 1}}
        - id: application_1_0002
          user: bob
          state: ACCEPTED
          applicationType: SPARK
          resourceRequests:
            - {priority: 0, resourceName: "*", numContainers: 1, capability: {memory: 1024, vCores: 1}}
agent-host1:
  /v1/report: &host1
    cpu: 0.95
    memory: 0.5
    energy: {joules: 540000, seconds: 3600, source: rapl}
    vms: {vm1: {vcpus: 2, cpu: 2, shared: true}, vm2: {vcpus: 2, cpu: 1.9}}
  /v1/lease: *host1
agent-host2:
  /v1/report: &host2
    vms: {vm3: {vcpus: 2, cpu: 2}, vm4: {vcpus: 2}, vm5: {error: the VM is not running}}
  /v1/lease: *host2
agent-host3:
  /v1/report: &host3 {dry_run: true, vms: {vm6: {vcpus: 2, cpu: 2}}}
  /v1/lease: *host3
