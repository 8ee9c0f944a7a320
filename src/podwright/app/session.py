"""What every use case starts from: the files or the cluster to read, the client, and the listener."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache, cached_property
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from podwright.app.listener import Listener
from podwright.cluster.client.access import Target
from podwright.cluster.client.client_flags import client_flags
from podwright.manifests.parsing.files import STDIN, display_name
from podwright.manifests.reader import Reading, read_files
from podwright.manifests.unit_options import UnitOptions
from podwright.model.commands import commands_with
from podwright.model.errors import PodwrightError, UnreadInputError
from podwright.model.releases.features import unsupported
from podwright.model.snapshot import Snapshot
from podwright.model.words import some_of

if TYPE_CHECKING:
    from podwright.app.moves.execution import ExecutorSettings
    from podwright.cluster.client.api import Api
    from podwright.moves.runner import MoveRunner


class Session:
    """For one cluster. It reads no kubeconfig until the cluster is needed, and closes the client after `with`.

    The commands that are printed inside its `with` block name that cluster.
    """

    def __init__(self, target: Target | None = None, listener: Listener | None = None) -> None:
        self.target, self.listener = target or Target(), listener or Listener()
        self.client_flags = client_flags(self.target)
        """Until something has been read, only those that were given."""
        self._opened = ExitStack()
        self._warn_once = cache(self.listener.warn)

    def __enter__(self) -> Self:
        self._opened.enter_context(commands_with(lambda: self.client_flags))
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @cached_property
    def api(self) -> "Api":
        from podwright.cluster.client.api import Api
        from podwright.cluster.client.kubeconfig import find_connection

        connection = find_connection(self.target)
        self.client_flags = connection.flags
        return self._opened.enter_context(Api(connection, self.target.request_timeout))

    def connect(self) -> None:
        """For a service, which should fail on a bad kubeconfig before it opens a port. It sends no request."""
        _ = self.api

    def throttled_api(self, qps: float, burst: int) -> "Api":
        """A second client, so that what goes through `api` never waits behind its requests."""
        from podwright.cluster.client.throttle import ThrottledApi

        return self._opened.enter_context(ThrottledApi(self.api.connection, self.api.timeout, qps, burst))

    @property
    def namespace(self) -> str:
        """The one that was asked for, or else the kubeconfig's."""
        return self.target.namespace or self.api.connection.namespace

    def read(self, paths: Sequence[str], *, diagnose: bool = True, scope: Target | None = None) -> Reading:
        """The files if there are any, or else the live cluster. `scope` names other namespaces than the session's."""
        scope = scope or self.target
        if paths:
            return self.read_files(paths, scope.namespace or None)
        from podwright.cluster.read.reader import read_cluster

        kinds = []
        if diagnose:
            from podwright.checks.catalogue import kinds_read

            kinds = kinds_read()
        with self.listener.working("Reading the cluster", may_prompt=True):
            snapshot = read_cluster(scope, warn=self.listener.warn, diagnose=kinds, api=self.api)
        reading = Reading(snapshot, [], [], namespace=scope.namespace or self.api.connection.namespace)
        return self.as_asked(reading)

    def read_files(self, paths: Sequence[str], namespace: str | None, units: UnitOptions | None = None) -> Reading:
        typed_in = STDIN in paths and sys.stdin.isatty()
        with (
            nullcontext()
            if typed_in
            else self.listener.working(f"Reading {some_of(map(display_name, paths))}") as status
        ):

            def progress(done: int, known: int) -> None:
                if status:
                    status.text = f"Rendered {done:,} of {known:,} deployment units"

            reading = read_files(paths, namespace, units and replace(units, progress=progress))
        if (saved := reading.snapshot.coverage.context) and not self.target.context and "api" not in vars(self):
            self.client_flags = client_flags(replace(self.target, context=saved))
        return self.as_asked(reading)

    def as_asked(self, reading: Reading) -> Reading:
        """To be judged by the release that the user named, if any."""
        if version := self.target.kubernetes_version:
            reading = replace(reading, snapshot=reading.snapshot.revised(version=version))
        if note := unsupported(reading.snapshot.version):
            self._warn_once(note)
        return reading

    def complete(self, reading: Reading) -> Snapshot:
        """An object that could not be read may be the very pod that fills a node, so there is no partial answer."""
        if reading.errors:
            raise UnreadInputError(reading.errors)
        if reading.ambiguity:
            raise PodwrightError(reading.ambiguity)
        for skipped in reading.skipped:
            self.listener.warn(f"{skipped.subject}: {skipped.reason}" if skipped.subject else skipped.reason)
        return reading.snapshot

    def read_for_planning(self, paths: Sequence[str]) -> Snapshot:
        """The room on a node depends on the pods of every namespace."""
        from podwright.rebalance.gaps import require_whole_cluster

        scope = self.target if paths else replace(self.target, namespace=None, all_namespaces=True)
        snapshot = self.complete(self.read(paths, diagnose=False, scope=scope))
        require_whole_cluster(snapshot)
        return snapshot

    def executor(
        self, settings: "ExecutorSettings", *, namespace: str | None = None, timeout: float = 0
    ) -> AbstractContextManager["MoveRunner"]:
        """On a watch of the cluster, after repairing what an interrupted run left. It stops after `timeout`, if any."""
        from podwright.app.moves.execution import running_executor

        self.target.require_own_release("--apply")
        return running_executor(self.api, self.listener, settings, namespace or "", timeout)
