# A descheduler cycle moves half of the pods to the new node, one at a time.
version: 1
cluster: [cluster.yaml]
steps:
  - addNode: {name: node-2}
  - at: 1m
    deschedule: {policy: policy.yaml}
expect:
  outcome: settled
  requestsLost: 0
  workloads:
    deployment/web: {ready: 6, nodes: 2}
