"""Makes the guard's writes give way to its answers, with which they share one core."""

import time

_BURST_GAP = 0.1
_PAUSE_IN_BURST = 0.25
_LONGEST_DELAY = 10  # A request that stays unwritten for long is let through.


class WritePacing:
    """Safe for threads. A pod's first request costs several times a retry, and a drain sends them all at once."""

    def __init__(self) -> None:
        self._latest = -_BURST_GAP

    def note_new_request(self) -> None:
        self._latest = time.monotonic()

    def pause(self, seconds: float, queued_at: float) -> None:
        """After a write. It lasts longer while new requests keep coming, unless the writes have fallen far behind."""
        time.sleep(seconds)
        if (now := time.monotonic()) - self._latest < _BURST_GAP and now - queued_at < _LONGEST_DELAY:
            time.sleep(_PAUSE_IN_BURST)
