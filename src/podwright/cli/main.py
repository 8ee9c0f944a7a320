"""The entry point."""

import io
import sys

from podwright.cli.process import tuned_for_large_inputs


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with tuned_for_large_inputs():
        from podwright.cli.group import COMPLETION_VARIABLE, podwright  # Its libraries load sooner once that is set.

        podwright(prog_name="podwright", complete_var=COMPLETION_VARIABLE)
