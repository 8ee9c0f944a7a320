"""`check --watch`."""

from dataclasses import dataclass

from podwright.cli.inquiry import Inquiry
from podwright.cli.option_groups import option_group
from podwright.results.findings import CheckResult


@dataclass
class Watching:
    def run(self, inquiry: Inquiry, *, fail_on: str) -> tuple[CheckResult, int] | None:
        """The last result and the exit code; None when there is nothing to watch."""
        return None

    @property
    def wanted(self) -> bool:
        return False


watch_options = option_group("watching", Watching)
