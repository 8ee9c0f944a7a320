import pytest

from podwright.daemon.guard import pacing


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.mark.parametrize(
    ("since_request", "queued_for", "slowed"), [(0, 0, True), (0, 5, True), (1, 1, False), (0, 20, False)]
)
def test_writes_slow_down_in_a_burst_unless_they_are_far_behind(monkeypatch, since_request, queued_for, slowed):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    paced = pacing.WritePacing()
    paced.note_new_request()
    clock.sleep(since_request)
    began = clock.now
    paced.pause(0.03, began - queued_for)
    assert (clock.now - began > 0.1) is slowed
