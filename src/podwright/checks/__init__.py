"""The rules of `podwright check`."""
