"""`check --fix`."""

from dataclasses import dataclass

from podwright.cli.inquiry import Inquiry
from podwright.cli.option_groups import option_group
from podwright.manifests.reader import Reading
from podwright.results.findings import CheckResult


@dataclass
class Fixing:
    def validate(self, inquiry: Inquiry, *, output: str, watching: bool) -> None:
        """Refuses flags that don't go together, before anything is read."""

    def run(self, inquiry: Inquiry, reading: Reading, result: CheckResult) -> tuple[CheckResult, bool]:
        """What is left after the fixes, and whether to show it."""
        return result, True


fix_options = option_group("fixing", Fixing)
