# Every object of the status response is present and empty.
coordinator:
  /v1/status:
    hosts: [{}, {energy: {}}]
    vms: [{}]
    waiting: [{}]
    decisions: [{}]
    offload: {sample: {traffic: {}, queues: [{}, null], nodes: {}}}
    fairshare: {clusters: [{}]}
hadoop: {}
agent-host1: {}
