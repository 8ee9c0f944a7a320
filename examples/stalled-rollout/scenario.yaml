# The new release never becomes Ready. The rollout stops after one batch, and a deleted old pod comes back.
version: 1
cluster: [web.yaml]
programs:
  - {image: example.com/shop/web:2.0, neverReady: true}
steps:
  - apply: web-2.0.yaml
  - at: 5m
    delete: deployment/web
expect:
  outcome: stalled
  requestsLost: 0
  workloads:
    deployment/web: {desired: 8, ready: 6, updated: 4}
  findings: [rollout-stalled]
