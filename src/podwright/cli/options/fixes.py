"""The flags of `check --fix`."""

import click
from msgspec import Struct
from msgspec.structs import asdict

from podwright.app.settings import silences_of
from podwright.checks.silence import Silence
from podwright.cli.options.groups import option_group
from podwright.cli.options.permissions import permission_options, take_permissions
from podwright.model.errors import PodwrightError
from podwright.rebalance.gate.permissions import DELETE_EMPTYDIR_DATA, Permissions


class FixFlags(Struct, frozen=True):
    fix: bool = False
    diff: bool = False
    apply: bool = False
    include_review: bool = False
    fix_only: tuple[str, ...] = ()
    allow_downtime: bool = False
    allow_failing_replacement: bool = False
    delete_emptydir_data: bool = False
    ignore_do_not_disrupt: bool = False

    def validate(self, *, live: bool, output: str, watching: bool) -> None:
        """Refuses flags that don't go together, before anything is read."""
        asked = self.fix or self.diff
        mistakes = {
            "--apply needs --fix": self.apply and not self.fix,
            "--apply is for a live cluster; --fix alone edits files": self.apply and not live,
            "--diff changes nothing, so it doesn't go with --apply": self.apply and self.diff,
            f"--diff prints a diff, so it doesn't go with -o {output}": self.diff and output != "text",
            "--include-review and --fix-only need --fix or --diff": (self.include_review or self.fix_only)
            and not asked,
            "the flags that accept a loss are for --fix on a live cluster": self.permissions != Permissions()
            and not (asked and live),
            "--fix and --diff don't go with --watch": asked and watching,
        }
        if mistake := next((text for text, made in mistakes.items() if made), None):
            raise PodwrightError(mistake)
        _ = self.selection

    @property
    def permissions(self) -> Permissions:
        return Permissions(**take_permissions(asdict(self)))

    @property
    def selection(self) -> list[Silence]:
        """Rules with globs of objects, as for --ignore. Empty for all."""
        return silences_of(self.fix_only, any_rule=True)


fix_options = option_group(
    "fixing",
    FixFlags,
    click.option("--fix", is_flag=True, help="Make the safe fixes in the files. On a cluster, show them."),
    click.option("--diff", is_flag=True, help="Print what --fix would do as a diff, and change nothing."),
    click.option("--apply", is_flag=True, help="With --fix, patch the live cluster."),
    click.option("--include-review", is_flag=True, help="Also make the fixes that need judgement."),
    click.option(
        "--fix-only", multiple=True, metavar="RULE[:OBJECT]", help="Fix only this rule (or *), perhaps on a glob."
    ),
    permission_options(DELETE_EMPTYDIR_DATA),
)
