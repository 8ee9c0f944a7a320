"""The workloads that a cluster's provider runs, whose risks are not the user's to mend."""

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.entries import RuleProblem
from podwright.checks.rule import RESTARTS
from podwright.model.objects.meta import Labels
from podwright.results.findings import Severity

_ADVICE = "The cluster's provider manages this workload, and may revert a change to it."


def as_advice_if_provided(entry: RuleProblem, context: Context) -> RuleProblem:
    """A warning of what may happen to one becomes a note. What does happen to one stays as it is."""
    problem = entry.problem
    if problem.severity is not Severity.WARNING or problem.ongoing or problem.explains & RESTARTS:
        return entry
    workload = context.workload(entry.object)
    if not (workload and workload.object and workload.stored and _is_provided(workload.object.labels)):
        return entry
    advice = replace(problem, severity=Severity.NOTE, evidence=[*problem.evidence, _ADVICE])
    return RuleProblem(entry.rule, entry.object, advice, entry.masked)


def _is_provided(labels: Labels) -> bool:
    return (
        labels.get("addonmanager.kubernetes.io/mode") == "Reconcile"
        or labels.get("kubernetes.azure.com/managedby") == "aks"
        or "eks.amazonaws.com/component" in labels
    )
