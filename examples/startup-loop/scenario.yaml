# A program that needs 40 s to start, under a startup probe that allows 15 s.
version: 1
cluster: [nodes.yaml]
for: 10m
programs:
  - {workload: deployment/api, startup: 40s}
steps:
  - apply: api.yaml
expect:
  outcome: looping
  workloads:
    deployment/api: {ready: 0, restarts: {atLeast: 10}}
  findings: [startup-budget-too-short]
