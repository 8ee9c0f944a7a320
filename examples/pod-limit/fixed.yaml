# The workers only prefer node-1, so the scheduler finds room for all.
version: 1
cluster: [nodes.yaml, workers-fixed.yaml]
steps:
  - scale: {workload: deployment/workers, replicas: 108}
expect:
  outcome: settled
  workloads:
    deployment/workers: {ready: 108, failedPods: 0}
