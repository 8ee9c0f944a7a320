"""`podwright check`."""

import click
from msgspec.structs import replace

from podwright.checks.catalogue import rule_named
from podwright.checks.engine import check
from podwright.checks.silence import Silence
from podwright.cli.console import EXIT_FAILED, EXIT_TROUBLE, complain, output_option, terminal
from podwright.cli.inputs import cluster_options, files_option, names_object, read_input, workloads_named
from podwright.cli.settings import FAIL_LEVELS, FILE_NAME, load_settings
from podwright.cluster.access import Target
from podwright.model.workload import workloads
from podwright.report.check import check_json, check_text
from podwright.results.findings import Severity

_EXAMPLES = """\b
Examples:
  podwright check -n shop                 the live namespace
  podwright check -n shop deploy/web      one workload in it
  podwright check k8s/                    a folder of manifests
  helm template ./chart | podwright check -
"""


@click.command("check", epilog=_EXAMPLES)
@click.argument("subjects", nargs=-1, metavar="[PATH | KIND/NAME]...")
@files_option
@cluster_options
@output_option
@click.option("--fail-on", type=click.Choice(FAIL_LEVELS), help="Exit 1 from this severity up.  [default: warning]")
@click.option("--notes", is_flag=True, help="Also show notes, and the checks that the input can't decide.")
@click.option("--ignore", multiple=True, metavar="RULE[:OBJECT]", help="Silence a rule, on all objects or on a glob.")
@click.option("--config", metavar="FILE", help=f"The settings file.  [default: the nearest {FILE_NAME}]")
def command(
    subjects: tuple[str, ...],
    files: tuple[str, ...],
    target: Target,
    output: str,
    fail_on: str | None,
    notes: bool,
    ignore: tuple[str, ...],
    config: str | None,
) -> None:
    """Name the cause of each failure or risk, and its fix.

    With paths it reads manifests and dumps. Without, it reads the live cluster.
    """
    settings = load_settings(config)
    fail_on = fail_on or settings.fail_on
    silences = [*settings.silences, *(_silence(word) for flag in ignore for word in flag.split(",") if word)]
    names = [word for word in subjects if names_object(word)]
    reading = read_input([*files, *(word for word in subjects if word not in names)], target)
    for error in reading.errors:
        complain(str(error))
    snapshot = reading.snapshot
    if reading.errors and not any(snapshot):
        raise SystemExit(EXIT_FAILED)
    only = None
    if names:
        everything, namespace = workloads(snapshot), snapshot.coverage.namespace or target.namespace
        only = {workload.ref for name in names for workload in workloads_named(name, everything, namespace)}
    result = check(snapshot, silences=silences, only=only)
    result = replace(result, skipped=[*reading.skipped, *result.skipped])
    if output == "json":
        click.echo(check_json(result))
    else:
        click.echo(check_text(result, terminal(), notes=notes or fail_on == "note"))
    if reading.errors:
        raise SystemExit(EXIT_FAILED)
    if fail_on != "never" and any(finding.severity.rank <= Severity(fail_on).rank for finding in result.findings):
        raise SystemExit(EXIT_TROUBLE)


def _silence(word: str) -> Silence:
    rule_id, _, objects = word.partition(":")
    return Silence(rule_named(rule_id).id, objects or "*")
