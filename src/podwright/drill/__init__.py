"""Acts on a live workload under load, and counts what is lost."""
