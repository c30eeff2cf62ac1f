# The application of job 5 is running.
hadoop:
  /ws/v1/cluster/info: {clusterInfo: {hadoopVersion: 3.5.0}}
  /conf: {properties: [{key: yarn.scheduler.maximum-allocation-vcores, value: "2"}]}
  /ws/v1/cluster/scheduler-overview: {schedulerType: Fair Scheduler, minimumAllocation: {memory: 512, vCores: 1}, applicationPriority: 0}
  /ws/v1/cluster/nodes:
    nodes:
      node:
        - {id: "vm1:8041", nodeHostName: vm1, state: RUNNING, usedResource: {memory: 1024, vCores: 1},
           availableResource: {memory: 3072, vCores: 1}, totalResource: {memory: 4096, vCores: 2}}
  /ws/v1/cluster/apps/application_1_0005:
    app: &app {id: application_1_0005, user: alice, state: RUNNING, finalStatus: UNDEFINED, applicationTags: heddle-tag5}
  /ws/v1/cluster/apps: {apps: {app: [*app]}}
agent-host1:
  /v1/report: &report {vms: {vm1: {vcpus: 2}}}
  /v1/lease: *report
