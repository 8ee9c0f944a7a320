"""Reads and judges the members of a fleet side by side."""

import threading
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from podwright.app.check import Checker, CheckRequest
from podwright.app.fleet.merging import merged
from podwright.app.listener import Listener
from podwright.app.session import Session
from podwright.checks.catalogue import all_rules
from podwright.cluster.client.access import Target
from podwright.cluster.client.parallel import in_background
from podwright.cluster.read.reader import git_version
from podwright.model.errors import PodwrightError
from podwright.model.words import some_of
from podwright.results.findings import CheckResult, Skipped

_READ_AT_ONCE = 8
"""Each holds a whole cluster in memory."""


class _MemberListener(Listener):
    """Says which member a message is about. The fleet has the one status line."""

    def __init__(self, name: str, listener: Listener) -> None:
        self._name, self._listener = name, listener

    def warn(self, message: str) -> None:
        self._listener.warn(f"{self._name}: {message}")

    def error(self, message: str) -> None:
        self._listener.error(f"{self._name}: {message}")


def check_fleet(
    target: Target, contexts: Sequence[str], namespaces: Sequence[str], request: CheckRequest, listener: Listener
) -> CheckResult:
    """Each of `namespaces` in each of `contexts`. Where either is empty, `target` decides."""
    members = {
        " -n ".join(filter(None, (context, namespace))): replace(
            target, context=context or target.context, namespace=namespace or target.namespace
        )
        for context in contexts or [""]
        for namespace in namespaces or [""]
    }
    all_rules()  # Loaded once, before the threads want them.
    waiting, lock, room = dict.fromkeys(members), threading.Lock(), threading.Semaphore(_READ_AT_ONCE)
    with listener.working(f"Reading {some_of(members)}", may_prompt=True) as status:

        def check(name: str) -> CheckResult:
            result = _check_member(members[name], request, _MemberListener(name, listener), room)
            with lock:
                del waiting[name]
                status.text = f"Checked {len(members) - len(waiting)} of {len(members)}; reading {some_of(waiting)}"
            return result

        started = {name: in_background(partial(check, name)) for name in members}
        results = [(name, members[name], result()) for name, result in started.items()]
    return merged(results, by_context=bool(contexts))


def _check_member(target: Target, request: CheckRequest, listener: Listener, room: threading.Semaphore) -> CheckResult:
    """The Session is entered in the thread that judges, so that printed commands name this member's context."""
    try:
        with Session(target, listener) as session:
            git_version(session.api)  # A cluster that doesn't answer takes no room from those that do.
            with room:
                return Checker(session, request).run().result
    except PodwrightError as error:
        listener.error(str(error))
        return CheckResult([], [Skipped(str(error))], 0, incomplete=["could not be checked"])
