"""Where a pod can land: a model of admission and of kube-scheduler."""
