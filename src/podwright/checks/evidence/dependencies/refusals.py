"""Puts into words that a server was reached and turned a call down, and says whose fault that is."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.context import Context, per_input, per_key
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import (
    HANDSHAKES,
    REFUSALS,
    FailedCall,
    calls_to,
    effects_of,
    is_servers_own,
    own_troubles,
)
from podwright.checks.evidence.dependencies.complaints import complaints
from podwright.checks.evidence.dependencies.targets import secrets_read
from podwright.checks.evidence.quotes import clip
from podwright.checks.fixes import kubectl
from podwright.checks.health.workloads import workload_health
from podwright.checks.rule import Problem, error, warning
from podwright.model.logs.messages import CallError
from podwright.model.objects.containers import Container
from podwright.model.objects.meta import Ref
from podwright.model.objects.network import Service
from podwright.model.patterns import regex
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_WORDS = {
    CallError.CREDENTIALS: (
        "refuses the credentials of",
        "Give it the user and password that the server knows. A database keeps those of its first start.",
    ),
    CallError.LOCKED_OUT: (
        "has locked out",
        "On the server, lift what the message names: unlock the account, renew its password, or unblock the host.",
    ),
    CallError.NOT_GRANTED: (
        "denies a privilege to",
        "If the program should have that access, grant it to its user on the server.",
    ),
    CallError.NO_DATABASE: (
        "has no database by the name that is given to",
        "Correct the database's name, or create it.",
    ),
    CallError.NO_SCHEMA: (
        "lacks a table or a column that is expected by",
        "Run the migrations of this version, or go back to the version that fits the database.",
    ),
    CallError.READ_ONLY: (
        "is read-only, and refuses the writes of",
        "Make the server writable, or call its primary. A failover or a full disk may have left it read-only.",
    ),
    CallError.CERTIFICATE: (
        "shows a certificate that is not accepted by",
        "Renew the certificate if it has expired. Otherwise call a name that it has, and trust its issuer.",
    ),
    CallError.NO_TLS: (
        "answers without the TLS that is expected by",
        "Turn TLS on in the server, or correct the caller's scheme, port or SSL mode.",
    ),
    CallError.NO_ROOM: (
        "has no room left for the writes of",
        "Free space on the server, or give it more: a larger volume, or a higher limit on its memory or its data.",
    ),
    CallError.NO_QUORUM: (
        "has too few working replicas to serve",
        "Bring back its members that are down or lag. If all are well, the data has fewer replicas than a call needs.",
    ),
    CallError.SEALED: (
        "is sealed, and turns away",
        "Unseal each of its pods with `vault operator unseal`, or repair its auto-unseal. Every restart seals it.",
    ),
    CallError.NO_CONNECTIONS: (
        "has no connections left for",
        "Close idle connections, shrink the callers' pools, or raise the server's limit.",
    ),
}
_OF_MEMBERS = (CallError.NO_QUORUM, CallError.SEALED)
"""A server's pods that are not Ready account for these."""
_FOR_EVERYONE = (CallError.READ_ONLY, CallError.NO_ROOM, CallError.NO_CONNECTIONS, *_OF_MEMBERS)
_REPLICA = regex(r"(?:^|-)(?:replicas?|followers?|slaves?|secondary|standby|read|readonly|ro)$")
_MIGRATES = regex(r"migrat|flyway|liquibase|alembic")
LOGIN = regex(r"PASS|PWD|USER|DSN|CREDENTIAL", re.I)
_MANY_CALLERS = 3
_DAY = 24 * 3600


def refused_by_backend(call: FailedCall, context: Context) -> FailedCall | None:
    """For a caller that only says that its call failed, where the backend's own log says why."""
    complaint = call.complaint
    if not complaint.is_current or complaint.trouble is not CallError.UNREACHABLE:
        return None
    for backend in (backend for service in call.services for backend in context.backends(service)):
        for told in complaints(backend, context):
            if told.trouble not in REFUSALS or told.failure or not is_servers_own(told):
                continue
            # Anyone may try a wrong password, so the line must name this caller.
            is_about_it = complaint.pod.status.pod_ip in re.findall(r"[\d.]{7,}", told.line)
            if is_about_it or (told.persists and told.trouble in _FOR_EVERYONE):
                refused = replace(complaint, trouble=told.trouble, server=told.server)
                services = [each for each in call.services if backend in context.backends(each)]
                return replace(call, complaint=refused, services=services, reply=told.as_told_by(backend))
    return None


def refusal_problems(call: FailedCall, context: Context) -> Iterator[Problem]:
    """The caller's, and above it the backend's where the fault is there."""
    complaint, caller = call.complaint, call.caller
    if not complaint.is_current and (complaint.is_optional or not (complaint.is_last_word or complaint.is_fresh)):
        return
    is_given = bool(call.services or (call.target and call.target.configured))
    if complaint.trouble in HANDSHAKES and not (is_given and (complaint.is_fatal or complaint.is_steady)):
        return
    if complaint.trouble is CallError.NO_QUORUM and not (complaint.is_fatal or complaint.persists):
        return  # Any election, and any member's restart, leaves one.
    if complaint.trouble is CallError.NO_SCHEMA and not (
        complaint.is_last_word if complaint.failure else complaint.is_steady
    ):
        return  # Migrations probe for tables, and people mistype queries.
    # With no sign of such a server, a line that the program thinks routine is about its own users' logins.
    if not (complaint.failure or call.target or call.services) and complaint.is_routine:
        return
    level, trouble = error if complaint.is_fatal or complaint.persists else warning, complaint.trouble
    (does, advice), server = _WORDS[trouble], _server(call)
    evidence = [call.reply, *complaint.evidence, None if call.target else address_source(call)]
    if trouble is CallError.CREDENTIALS:
        evidence.append(_login_source(complaint.container))
    backends = list(dict.fromkeys(backend for service in call.services for backend in context.backends(service)))
    others, names = _refused((call.services[0].ref, trouble), context) if call.services else (set(), [])
    is_new = caller not in others
    waits_on = []
    if trouble is CallError.READ_ONLY and call.target and call.services and _REPLICA.search(call.services[0].name):
        advice = f"Service {call.services[0].name} is for replicas. Call the primary's Service."
    elif trouble is CallError.NO_SCHEMA:
        waits_on = _failed_migrations(caller.namespace, context) if not caller.runs_to_completion else []
    elif trouble in _OF_MEMBERS and (short := _short_of_members(trouble, backends, context)):
        waits_on = [Awaited(backend.ref) for backend in short]
    elif len(backends) == 1 and (trouble in _FOR_EVERYONE or len(others) + is_new >= _MANY_CALLERS):
        whom = some_of(sorted({caller.ref.name, *names})) if is_new else some_of(names[:4], total=len(names))
        told = call.reply or f"The log of {caller.ref.name} says: {clip(complaint.line)}"
        summary, waits_on = f"{server} {does} {whom}.", [Awaited(backends[0].ref, Effect.UNREACHABLE)]
        yield level(
            summary, [told], Fix(advice), None, "", Effect.UNREACHABLE, backends[0].ref, key=trouble, ongoing=True
        )
    yield level(
        f"{server} {does} {caller.ref.name}.",
        evidence,
        Fix(advice),
        complaint.container,
        explains=effects_of(complaint),
        key=trouble,
        waits_on=waits_on,
        ongoing=True,
    )


def refusing_server(workload: Workload, context: Context) -> Iterator[Problem]:
    """By its own word, or that of its probe, which is turned away like any client."""
    for told in complaints(workload, context):
        if told.trouble in (CallError.NO_ROOM, CallError.NO_QUORUM):
            refuses = told.is_steady and not workload_health(workload, context).unready
        else:
            refuses = told.trouble in (CallError.NO_CONNECTIONS, CallError.SEALED) and (told.persists or told.is_fatal)
        if refuses and is_servers_own(told):
            does, advice = _WORDS[told.trouble]
            yield (error if told.is_fatal else warning)(
                f"{workload.ref.name} {does} its clients.",
                told.evidence,
                Fix(advice),
                explains=effects_of(told) | Effect.UNREACHABLE,
                key=told.trouble,
                ongoing=True,
            )


def missing_identity(workload: Workload, context: Context) -> Iterator[Problem]:
    for told in own_troubles(workload, context, CallError.NO_IDENTITY):
        if (is_fatal := told.is_fatal and (told.is_last_word or told.persists)) or told.is_steady:
            account = told.pod.spec.service_account_name or "default"
            advice = f"Renew its keys, or tie its service account, {account}, to a cloud role that trusts that account."
            yield (error if is_fatal else warning)(
                f"{told.container.name} has no identity that its cloud provider accepts.",
                told.evidence,
                Fix(advice, command=kubectl(workload.namespace, "describe", "serviceaccount", account)),
                told.container,
                explains=effects_of(told),
                key=told.trouble,
                ongoing=True,
            )


def address_source(call: FailedCall) -> str:
    """For a call whose address is not known."""
    secrets = secrets_read(call.complaint.container)
    place = f" It may be in Secret {some_of(secrets)}." if secrets else ""
    return f"Neither its log nor a variable that can be read gives the address.{place}"


def _server(call: FailedCall) -> str:
    title = call.complaint.server.title if call.complaint.server else "The server"
    if call.target:
        return f"{title} at {call.services[0].name if call.services else call.target.address}"
    names = [service.name for service in call.services if _takes_writes(service)]
    return f"{title}, probably at {' or '.join(names)}," if 0 < len(names) <= 2 else title


def _short_of_members(trouble: CallError, backends: list[Workload], context: Context) -> list[Workload]:
    """One Vault serves a whole cluster, and its agent's error names no address."""
    servers = backends or (_sealed(context) if trouble is CallError.SEALED else [])
    return [each for each in servers if workload_health(each, context).unready]


@per_key
def _failed_migrations(namespace: str, context: Context) -> list[Awaited]:
    """Of the last day. An older one has most likely been run again under another name."""
    found = []
    for job in (each for each in context.workloads_in(namespace) if each.kind == "Job"):
        unready = workload_health(job, context).unready
        words = (job.ref.name, *(word for each in job.spec.containers for word in (each.image, *each.argv)))
        if unready and _MIGRATES.search(" ".join(words)) and not context.snapshot.clock.lasted(unready.since, _DAY):
            found.append(Awaited(job.ref))
    return found


@per_input
def _sealed(context: Context) -> list[Workload]:
    unready = (each for each in context.judged if workload_health(each, context).unready)
    told = ((each, told) for each in unready for told in complaints(each, context))
    return list(dict.fromkeys(each for each, said in told if said.trouble is CallError.SEALED and is_servers_own(said)))


def _takes_writes(service: Service) -> bool:
    return not service.headless and not _REPLICA.search(service.name)


@per_key
def _refused(how: tuple[Ref, CallError], context: Context) -> tuple[set[Workload], list[str]]:
    """The callers that a Service now turns away in one way, and their names in order."""
    service = context.snapshot.get(Service, how[0].namespace, how[0].name)
    calls = calls_to(service, context) if service else ()
    callers = {each.caller for each in calls if each.complaint.trouble is how[1] and each.complaint.is_current}
    return callers, sorted({caller.ref.name for caller in callers})


def _login_source(container: Container) -> str | None:
    sources = []
    for variable in (variable for variable in container.env if LOGIN.search(variable.name)):
        secret = variable.value_from and variable.value_from.secret_key_ref
        sources.append(f"{variable.name} (key {secret.key} of Secret {secret.name})" if secret else variable.name)
    sources += [f"Secret {source.secret_ref.name}" for source in container.env_from if source.secret_ref]
    return f"Its login may come from {some_of(sources)}." if sources else None
