from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.rule import Problem, Stage, Verdict, error, input_rule
from podwright.model.objects.meta import Ref
from podwright.model.words import count_of
from podwright.results.findings import Fix
from podwright.results.patches import pointer_of

if TYPE_CHECKING:
    from podwright.validation.field import Violation

_MOST_FINDINGS = 3
_MOST_LISTED = 20
_HOOK_LENGTH = "/lifecycle/preStop/sleep/seconds"


@input_rule("spec-invalid", Stage.PLACE)
def spec_invalid(context: Context) -> Iterator[Verdict]:
    """The API server would refuse the manifest: a misspelt field, a removed API, or a value that it doesn't allow.

    Field names and types of every built-in kind are held to the published schema of the release that
    `--kubernetes-version` or a snapshot gives, from 1.28 to 1.37. With no version, a field of any of them is accepted.
    Values are checked in workloads, Services, Ingresses, NetworkPolicies, budgets, autoscalers and claims: for example
    a selector that misses its template, a request above its limit, or a mount with no volume. A client that doesn't
    validate strictly may drop an unknown field instead, which then does nothing.

    Not judged: objects that came from a cluster, custom resources, a Secret's values, values with a placeholder such as
    `${NAME}`, and what only the cluster knows, such as its admission policies or a field that can't change. Nor is a
    patch that a kustomization lists; any other document that looks like a patch may lack any field.

    Fix: correct the field that the finding names.
    """
    manifests = [(ref, origin) for ref, origin in context.snapshot.origins.items() if origin.is_manifest]
    if not manifests:
        return
    # Reading a cluster pays for neither the validators nor the schemas.
    from podwright.validation.objects import refuses_only_pods, violations_of
    from podwright.validation.partial import certain

    version = context.snapshot.version
    for ref, origin in manifests:
        # Only the API's own lists leave out an item's kind. SOPS adds a field, and encrypts any value.
        if not (tree := origin.tree()) or "kind" not in tree or "sops" in tree:
            continue
        violations = certain(
            violations_of(tree, version, context.snapshot.features), tree, may_be_patch=not origin.rendered
        )
        for index, violation in enumerate(violations[:_MOST_FINDINGS], 1):
            refused = "its pods" if refuses_only_pods(ref.kind, violation, version) else "it"
            yield _problem(ref, violation, violations[index:] if index == _MOST_FINDINGS else [], refused)


def _problem(ref: Ref, violation: "Violation", rest: list["Violation"], refused: str) -> Problem:
    violation = violation.masked()
    evidence = [f"Also, {each.masked().field} {each.message}." for each in rest[:_MOST_LISTED]]
    if len(rest) > _MOST_LISTED:
        evidence.append(f"And {count_of(len(rest) - _MOST_LISTED, 'more field')}.")
    summary = f"The API server would refuse {refused}: {violation.field} {violation.message}."
    pointer = pointer_of(violation.path)
    problem = error(summary, evidence, Fix(violation.remedy), field=pointer, object=ref, key=violation.field)
    if pointer.endswith(_HOOK_LENGTH) and not rest:  # The finding on the hook itself says the same, and has a patch.
        return replace(problem, symptom=Effect.HOOK_FAILS, fallback=True)
    return problem
