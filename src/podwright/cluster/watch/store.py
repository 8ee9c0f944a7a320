"""The objects that one Informer holds, and their indexes."""

from podwright.model.objects.meta import Object

Key = tuple[str, str]


class ObjectStore:
    def __init__(self) -> None:
        self.objects: dict[Key, Object] = {}
        self.by_namespace: dict[str, dict[str, Object]] = {}
        """The same objects, by namespace and name."""
        self.annotation = ""
        self.annotated: dict[Key, Object] = {}
        """Those that have `annotation`."""
        self.changed_keys: set[Key] | None = None
        """Once it is a set, it gets the key of each object that may have changed."""
        self._copy: dict[Key, Object] | None = None
        self._lists: dict[str, list[Object]] = {}

    def replace(self, objects: dict[Key, Object]) -> None:
        if self.changed_keys is not None:
            self.changed_keys.update(self.objects, objects)
        by_namespace: dict[str, dict[str, Object]] = {}
        for (namespace, name), each in objects.items():
            by_namespace.setdefault(namespace, {})[name] = each
        self.objects, self.by_namespace, self._copy, self._lists = objects, by_namespace, None, {}
        self.annotated = {key: each for key, each in objects.items() if self._is_annotated(each)}

    def put(self, key: Key, found: Object | None) -> None:
        """None removes it."""
        namespace, name = key
        self._copy = None
        self._lists.pop(namespace, None)
        if self.changed_keys is not None:
            self.changed_keys.add(key)
        if found is not None:
            self.objects[key] = self.by_namespace.setdefault(namespace, {})[name] = found
        elif self.objects.pop(key, None) is not None:
            del self.by_namespace[namespace][name]
            if not self.by_namespace[namespace]:
                del self.by_namespace[namespace]
        if found is not None and self._is_annotated(found):
            self.annotated[key] = found
        else:
            self.annotated.pop(key, None)

    def copy(self) -> dict[Key, Object]:
        """Of `objects`. Like `listed`, it is given out again while nothing has changed, so nobody may change it."""
        if self._copy is None:
            self._copy = dict(self.objects)
        return self._copy

    def listed(self, namespace: str) -> list[Object]:
        if namespace not in self._lists:
            self._lists[namespace] = list(self.by_namespace[namespace].values())
        return self._lists[namespace]

    def _is_annotated(self, found: Object) -> bool:
        return bool(self.annotation) and self.annotation in found.metadata.annotations
