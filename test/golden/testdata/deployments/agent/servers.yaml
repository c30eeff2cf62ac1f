hadoop:
  /ws/v1/cluster/nodes: {nodes: null}
