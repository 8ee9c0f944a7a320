# The startup probe allows 60 s.
version: 1
cluster: [nodes.yaml]
for: 10m
programs:
  - {workload: deployment/api, startup: 40s}
steps:
  - apply: api-fixed.yaml
expect:
  outcome: settled
  settledWithin: 50s
  workloads:
    deployment/api: {ready: 2, restarts: 0}
