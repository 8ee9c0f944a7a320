"""kube-scheduler 1.34's default filters and scores, one module for each plugin."""
