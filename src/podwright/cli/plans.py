"""How `rebalance`, `move` and `drain` show a plan that is not applied."""

from collections.abc import Callable

from podwright.cli.console import emit
from podwright.cli.progress import Progress
from podwright.report.plan import plan_json, plan_text
from podwright.results.plan import Plan


def show_plan(planner: Callable[[], Plan], output: str) -> Plan:
    with Progress("Planning"):
        plan = planner()
    emit(plan, output, plan_text, plan_json)
    return plan
