"""A descheduler policy, and the other inputs of a plan that are not Kubernetes objects."""
