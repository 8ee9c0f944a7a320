# The load rises and falls. Each pod that the HPA removes stops before the proxies have dropped it.
version: 1
cluster: [web.yaml]
steps:
  - load: {workload: deployment/web, rate: 400, over: 2m}
  - at: 10m
    load: {workload: deployment/web, rate: 100}
expect:
  outcome: settled
  requestsLost: {atLeast: 1}
  workloads:
    deployment/web: {ready: 2}
  findings: [no-drain-delay]
