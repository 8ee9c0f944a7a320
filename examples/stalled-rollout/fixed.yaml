# A release that works is applied over the stalled one, and the rollout goes on by itself.
version: 1
cluster: [web.yaml]
programs:
  - {image: example.com/shop/web:2.0, neverReady: true}
steps:
  - apply: web-2.0.yaml
  - at: 5m
    apply: web-2.1.yaml
expect:
  outcome: settled
  requestsLost: 0
  workloads:
    deployment/web: {ready: 8, updated: 8}
