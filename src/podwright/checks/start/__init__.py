"""Why a container does not start, or does not stay up."""
