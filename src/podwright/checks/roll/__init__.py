"""Why a rollout or a drain hangs, or takes a service down."""
