"""Real Kubernetes on one machine, for tests and benchmarks. See docs/lab.md."""
