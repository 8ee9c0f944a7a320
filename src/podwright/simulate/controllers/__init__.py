"""The workload controllers, each mirroring its namesake in kube-controller-manager."""
