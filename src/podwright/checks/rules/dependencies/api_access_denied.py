from collections.abc import Iterator
from typing import NamedTuple

from podwright.checks.context import Context
from podwright.checks.evidence.calls import CALL_KINDS, effects_of
from podwright.checks.evidence.dependencies.complaints import Complaint, complaints
from podwright.checks.fixes import kubectl, patch_command, patch_spec, put
from podwright.checks.rule import Problem, Stage, error, rule, warning
from podwright.model.logs.messages import CallError
from podwright.model.objects.rbac import ClusterRoleBinding, RoleBinding
from podwright.model.patterns import regex
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix, Patch

_NAME = r"[a-z0-9][a-z0-9./-]*"
# As the API server's responsewriters.Forbidden spells it. Clients escape its quotes any number of times.
_DENIAL = regex(
    rf'User "system:serviceaccount:({_NAME}):({_NAME})" cannot ([a-z]+) resource "({_NAME})" in API group "({_NAME})?"'
    rf'(?: in the namespace "({_NAME})")?'
)
_MISSING_ROLE = regex(r'((?:cluster)?role)\.rbac\.authorization\.k8s\.io "([\w.:-]+)" not found')
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_READS = ("get", "list", "watch")


class _Denial(NamedTuple):
    account_namespace: str
    account: str
    verb: str
    resource: str
    group: str
    namespace: str
    """Empty for the whole cluster."""

    @property
    def verbs(self) -> tuple[str, ...]:
        """An informer that may list would next be refused its watch."""
        return _READS if self.verb in _READS[1:] else (self.verb,)

    @property
    def as_rule(self) -> str:
        return f'{{apiGroups: ["{self.group}"], resources: [{self.resource}], verbs: [{", ".join(self.verbs)}]}}'


@rule("api-access-denied", Stage.START, reads=(*CALL_KINDS, RoleBinding, ClusterRoleBinding))
def api_access_denied(workload: Workload, context: Context) -> Iterator[Problem]:
    """The API server refuses a container's calls, because RBAC doesn't allow them to its service account.

    The log must quote the refusal, for the pod's own account. The finding gives the missing rule, and names a binding
    that was meant for the account but has another namespace, one that holds in a single namespace only, or one whose
    role doesn't exist. A token that is not mounted is reported too. A Ready container must keep reporting the
    refusal, and is a warning.

    Fix: if the program should have that access, correct the binding or add the rule.
    """
    for complaint in complaints(workload, context):
        if not complaint.is_current:
            continue
        level, name = error if complaint.is_fatal else warning, workload.ref.name
        if complaint.trouble is CallError.NO_TOKEN and complaint.is_fatal and not _has_token(complaint):
            summary = f"{name} can't call the API server, since its pods get no service account token."
            fix = patch_spec(workload, "Mount the token.", put("/automountServiceAccountToken", True))
            yield level(summary, complaint.evidence, fix, complaint.container, explains=effects_of(complaint))
        elif complaint.trouble is CallError.FORBIDDEN and (denial := _denial(complaint)):
            where = f"in namespace {denial.namespace}" if denial.namespace else "across the cluster"
            summary = f"{name} may not {denial.verb} {denial.resource} {where}, as service account {denial.account}."
            why, fix = _why(denial, complaint, context)
            evidence = [why, f"The missing rule is {denial.as_rule}.", *complaint.evidence]
            yield level(summary, evidence, fix, complaint.container, explains=effects_of(complaint), ongoing=True)


def _has_token(complaint: Complaint) -> bool:
    """kubectl falls back to localhost without one, but also after some flags."""
    return any(mount.mount_path == _TOKEN_FOLDER for mount in complaint.container.volume_mounts)


def _denial(complaint: Complaint) -> _Denial | None:
    match, pod = _DENIAL.search(complaint.line.replace("\\", "")), complaint.pod
    denial = _Denial(*match.groups("")) if match else None
    return denial if denial and denial[:2] == (pod.namespace, pod.spec.service_account_name or "default") else None


def _why(denial: _Denial, complaint: Complaint, context: Context) -> tuple[str | None, Fix]:
    if role := _MISSING_ROLE.search(complaint.line.replace("\\", "")):
        return f"It is bound to the {role[1]} {role[2]}, which doesn't exist.", Fix(f"Create the {role[1]} {role[2]}.")
    snapshot = context.snapshot
    local = snapshot.in_namespace(RoleBinding, denial.namespace or denial.account_namespace)
    named = [
        (binding, index, subject.namespace or binding.namespace)
        for binding in (*snapshot.all(ClusterRoleBinding), *local)
        for index, subject in enumerate(binding.subjects)
        if (subject.kind, subject.name) == ("ServiceAccount", denial.account)
    ]
    own = [binding for binding, _, namespace in named if namespace == denial.account_namespace]
    if named and not own and denial.account != "default":
        binding, index, namespace = named[0]
        why = (
            f"{binding.kind} {binding.name} names the account in namespace {namespace}, not {denial.account_namespace}."
        )
        subject = {"kind": "ServiceAccount", "name": denial.account, "namespace": denial.account_namespace}
        if any(each.spec.service_account_name == denial.account for each in context.workloads_in(namespace)):
            return why, _rebind(binding, "Bind this account too.", put("/subjects/-", subject))
        patch = put(f"/subjects/{index}/namespace", denial.account_namespace)
        return why, _rebind(binding, "Correct the subject's namespace.", patch)
    if own and not denial.namespace and all(binding.namespace for binding in own):
        return f"RoleBinding {own[0].name} holds in its own namespace only.", _grant(denial)
    if own:
        roles = some_of(f"{binding.role_ref.kind} {binding.role_ref.name}" for binding in own)
        return f"It is bound to {roles}, which doesn't allow that.", _grant(denial)
    if denial.account == "default":
        return "Pods without an account of their own share this one: is serviceAccountName missing?", _grant(denial)
    return None, _grant(denial)


def _rebind(binding: RoleBinding, summary: str, patch: Patch) -> Fix:
    """Only a command: a pod writes its own log, so `--fix` must not give it access on the strength of that."""
    return Fix(summary, command=patch_command(binding.ref, patch))


def _grant(denial: _Denial) -> Fix:
    kind = "role" if denial.namespace else "clusterrole"
    resource, slash, part = denial.resource.partition("/")
    name = f"{denial.account}-{denial.verb}-{resource}"
    allowed = f"{resource}{denial.group and '.'}{denial.group}{slash}{part}"
    rule_flags = [f"--verb={','.join(denial.verbs)}", f"--resource={allowed}"]
    binding_flags = [f"--{kind}={name}", f"--serviceaccount={denial.account_namespace}:{denial.account}"]
    return Fix(
        "If the program should have that access, grant it:",
        command=kubectl(denial.namespace, "create", kind, name, flags=rule_flags),
        then=kubectl(denial.namespace, "create", f"{kind}binding", name, flags=binding_flags),
    )
