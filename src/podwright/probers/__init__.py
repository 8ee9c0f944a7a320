"""The kubelet's probes, aimed at loopback and nowhere else."""
