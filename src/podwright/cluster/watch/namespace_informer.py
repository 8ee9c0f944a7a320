"""An Informer of one namespace that passes on every change as it comes, for those who need to know when it came."""

import threading
from collections.abc import Callable, Collection

from podwright.cluster.client.api import Api
from podwright.cluster.watch.informer import Informer
from podwright.model.objects.meta import Object


class NamespaceInformer(Informer):
    """Calls `receive` with all the kind's objects, in the feed's thread and with `changed` held."""

    def __init__(
        self,
        api: Api,
        kind: type[Object],
        namespace: str,
        changed: threading.Condition,
        receive: Callable[[Collection[Object]], None],
    ) -> None:
        super().__init__(api, kind, namespace, changed, warn=lambda _: None)
        self._namespaces, self._receive = (namespace,), receive

    @property
    def refusal(self) -> str:
        """Why changes will never come; empty if they may."""
        if self.polled:
            return f"the account may list {self.kind.plural}, but not watch them"
        return "" if self.scope else self.denied

    def _announce(self) -> None:
        if self.scope and not self.down:
            self._receive(self.store.objects.values())
        super()._announce()
