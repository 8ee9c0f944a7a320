# node-1 allows 110 pods, and 3 belong to others. nodeName sends replica 108 there all the same.
version: 1
cluster: [nodes.yaml, workers.yaml]
steps:
  - scale: {workload: deployment/workers, replicas: 108}
expect:
  outcome: looping
  workloads:
    deployment/workers: {desired: 108, ready: 107, failedPods: {atLeast: 12500, atMost: 12750}}
  findings: [node-admission-storm]
