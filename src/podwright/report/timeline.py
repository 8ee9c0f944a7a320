"""A timeline, as text and as JSON."""

from collections.abc import Container, Iterator
from typing import Any

from podwright.report.terminal import Terminal, plain
from podwright.results.timeline import Timeline


def timeline_json(timeline: Timeline) -> list[dict[str, Any]]:
    return [
        {"seconds": round(moment.seconds, 3), "kind": moment.kind, "subject": moment.subject, "text": moment.text}
        for moment in timeline
    ]


def timeline_lines(timeline: Timeline, terminal: Terminal, *, alarming: Container[str] = ()) -> Iterator[str]:
    """One aligned row for each moment. Those whose kind is `alarming` are coloured."""
    times = [f"{moment.seconds:.2f} s" for moment in timeline]
    subjects = [plain(moment.subject) for moment in timeline]
    time_width, subject_width = (max(map(len, column), default=0) for column in (times, subjects))
    for moment, time, subject in zip(timeline, times, subjects, strict=True):
        text = terminal.paint(moment.text, "red") if moment.kind in alarming else plain(moment.text)
        yield f"  {terminal.paint(time.rjust(time_width), 'dim')}  {subject.ljust(subject_width)}  {text}"
