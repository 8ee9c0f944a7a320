"""Runs a container's command as a local process, under the kubelet's rules."""
