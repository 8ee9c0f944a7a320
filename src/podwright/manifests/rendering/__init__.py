"""Charts and kustomizations, which helm and kustomize turn into objects. Imported only when there is one."""
