"""What the live views of a cluster share: feeds that run for as long as a `with` block, and the server's clock."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

from podwright.cluster.api import Api
from podwright.cluster.feed import Feed
from podwright.cluster.reader import git_version
from podwright.model.meta import Version


class Following:
    def __init__(self, api: Api, feeds: Sequence[Feed]) -> None:
        self._api, self._feeds = api, feeds

    def __enter__(self) -> Self:
        # Alone and first, so that a wrong address or credential fails at once.
        self._version = Version.parse(git_version(self._api))
        self._epoch = (self._api.server_time, time.monotonic())
        for feed in self._feeds:
            feed.start()
        return self

    def __exit__(self, *_: object) -> None:
        for feed in self._feeds:
            feed.close()

    @property
    def _now(self) -> datetime:
        """The server's latest answer corrects our clock where that has stood still, as on a suspended machine."""
        server_time, then = self._epoch
        return max(server_time + timedelta(seconds=int(time.monotonic() - then)), self._api.server_time)
