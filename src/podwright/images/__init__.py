"""Reads images from Dockerfiles, archives and registries."""
