"""How the kubelet and the controllers start, roll and stop pods."""
