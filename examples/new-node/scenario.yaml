# A new node stays empty, since Kubernetes never moves a running pod.
version: 1
cluster: [cluster.yaml]
steps:
  - addNode: {name: node-2}
expect:
  outcome: settled
  workloads:
    deployment/web: {ready: 6, nodes: 1}
