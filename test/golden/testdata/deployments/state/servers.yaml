hadoop:
  /ws/v1/cluster/info: {clusterInfo: {hadoopVersion: 3.5.0}}
  /conf: {properties: [{key: yarn.scheduler.maximum-allocation-vcores, value: "2"}]}
  /ws/v1/cluster/scheduler-overview: {schedulerType: Fair Scheduler, minimumAllocation: {memory: 512, vCores: 1}, applicationPriority: 0}
  /ws/v1/cluster/nodes:
    nodes:
      node:
        - {id: "vm1:8041", nodeHostName: vm1, state: RUNNING, usedResource: {memory: 0, vCores: 0},
           availableResource: {memory: 4096, vCores: 2}, totalResource: {memory: 4096, vCores: 2}}
        - {id: "vm2:8041", nodeHostName: vm2, state: RUNNING, usedResource: {memory: 0, vCores: 0},
           availableResource: {memory: 4096, vCores: 2}, totalResource: {memory: 4096, vCores: 2}}
        - {id: "vm3:8041", nodeHostName: vm3, state: RUNNING, usedResource: {memory: 0, vCores: 0},
           availableResource: {memory: 4096, vCores: 2}, totalResource: {memory: 4096, vCores: 2}}
  /ws/v1/cluster/apps: {apps: null}
agent-host1:
  /v1/report: &report {vms: {vm1: {vcpus: 2}, vm2: {vcpus: 2}, vm3: {vcpus: 2}}}
  /v1/lease: *report
