# With a preStop sleep, the pods serve until the proxies have dropped them.
version: 1
cluster: [web-fixed.yaml]
steps:
  - load: {workload: deployment/web, rate: 400, over: 2m}
  - at: 10m
    load: {workload: deployment/web, rate: 100}
expect:
  outcome: settled
  requestsLost: 0
  workloads:
    deployment/web: {ready: 2}
  noFindings: [no-drain-delay]
