"""`check --watch`."""

from dataclasses import dataclass

import click

from podwright.cli.durations import duration_option
from podwright.cli.inquiry import Inquiry
from podwright.cli.option_groups import option_group
from podwright.results.findings import CheckResult


@dataclass
class Watching:
    watch: bool
    timeout: float | None

    def run(self, inquiry: Inquiry, *, fail_on: str) -> tuple[CheckResult, int] | None:
        """The last result and the exit code; None when there is nothing to watch.

        The exit code is the rollout's alone, so `fail_on` has no part in it.
        """
        if not self.watch:
            if self.timeout is not None:
                raise click.UsageError("--timeout goes only with --watch")
            return None
        if inquiry.paths or not inquiry.names:
            raise click.UsageError("--watch takes the names of live workloads, such as deployment/web, and no paths")
        if inquiry.target.all_namespaces:
            raise click.UsageError("--watch follows workloads of one namespace; name it with -n, in place of -A")
        from podwright.cli.rollout_watch import watch_rollouts

        return watch_rollouts(inquiry, self.timeout)

    @property
    def wanted(self) -> bool:
        return self.watch


watch_options = option_group(
    "watching",
    Watching,
    click.option("-w", "--watch", is_flag=True, help="Follow a rollout until it is complete, or certain to fail."),
    duration_option("--timeout", help="With --watch: when to give up.  [default: never]"),
)
