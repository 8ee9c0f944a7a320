"""What every tool's call goes through."""

import json
import threading
from collections.abc import Callable
from pathlib import Path

from mcp.server.mcpserver.exceptions import ToolError
from msgspec.structs import replace

from podwright.app.listener import Listener
from podwright.app.session import Session
from podwright.cluster.client.access import Target
from podwright.manifests.parsing.confinement import confined_to
from podwright.manifests.reader import Reading
from podwright.mcp_server.answers import AnswerMasker, answer, failure
from podwright.model.errors import PodwrightError
from podwright.model.snapshot import Snapshot

_ONE_AT_A_TIME = threading.Lock()
"""Each call may hold a whole cluster in memory."""


class _KeptMessages(Listener):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def warn(self, message: str) -> None:
        self.messages.append(message)

    error = warn


class _RememberingSession(Session):
    def __init__(self, target: Target, listener: Listener) -> None:
        super().__init__(target, listener)
        self.snapshots: list[Snapshot] = []

    def as_asked(self, reading: Reading) -> Reading:
        self.snapshots.append(reading.snapshot)
        return super().as_asked(reading)


def call(target: Target, namespace: str | None, work: Callable[[Session], str]) -> str:
    """`work` gives a report as JSON. The namespace `*` stands for all."""
    if namespace:
        everywhere = namespace == "*"
        target = replace(target, namespace=None if everywhere else namespace, all_namespaces=everywhere)
    listener = _KeptMessages()
    with _ONE_AT_A_TIME, confined_to(Path.cwd()), _RememberingSession(target, listener) as session:
        try:
            report = json.loads(work(session))
            return answer(report | {"messages": listener.messages}, AnswerMasker(session.snapshots))
        except PodwrightError as error:
            raise ToolError(failure(str(error), AnswerMasker(session.snapshots))) from None
