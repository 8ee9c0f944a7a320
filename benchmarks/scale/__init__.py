"""podwright on large clusters, against what each target names. `python -m benchmarks.scale --help`."""
