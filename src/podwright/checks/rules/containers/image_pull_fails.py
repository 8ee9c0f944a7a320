import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from podwright.checks.context import Context, per_input, per_key
from podwright.checks.effects import Awaited, Effect
from podwright.checks.evidence.calls import down_backends
from podwright.checks.evidence.failures import PULL_REASONS, Failure, failures
from podwright.checks.evidence.nodes.sandboxes import SandboxFailure, SandboxFault, sandbox_failures
from podwright.checks.evidence.nodes.victims import these_pods
from podwright.checks.evidence.quotes import clip
from podwright.checks.fixes import patch_container, put
from podwright.checks.rule import RESTARTS, Problem, Stage, error, rule
from podwright.model.image.images import ImageName
from podwright.model.objects.config import Secret
from podwright.model.objects.events import Event
from podwright.model.objects.network import Service
from podwright.model.traffic.routes import ROUTE_KINDS, all_routes, backends_of
from podwright.model.words import some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_CREDENTIALS = "the registry refuses access: credentials are missing or wrong, or the repository doesn't exist"
_NO_REPOSITORY = "the registry doesn't have it under that name, or refuses access without other credentials"
_DISK_FULL = "the node's disk is full"
_UNRESOLVED = "the registry's name doesn't resolve on the node"
_UNREACHABLE = "the node can't reach the registry"
_OUT_OF_SERVICE = "the registry answers that it is out of service"
_NO_TAG = "the registry doesn't have it"
_PULL_ERRORS = ("Failed to pull", "Failed to apply")
_SAMPLE = 20
# The first match wins. Each is a pattern, a cause and a remedy.
_CAUSES = (
    (r"InvalidImageName|invalid reference format", "that is not a valid image name", "Correct the name."),
    (
        r"ErrImageNeverPull|pull policy of Never",
        "imagePullPolicy is Never and the node doesn't have it",
        "Load the image onto every node, or set imagePullPolicy: IfNotPresent.",
    ),
    (
        r"no match for platform|no matching manifest|no image found in (?:manifest list|image index)",
        "it has no build for the node's platform",
        "Build it for that platform, or select nodes by kubernetes.io/arch.",
    ),
    (
        r"toomanyrequests|Too Many Requests|rate limit|QPS exceeded",
        "a rate limit was reached",
        "Pull with credentials or through a mirror, and avoid imagePullPolicy: Always.",
    ),
    (
        r"x509|certificate|HTTP response to HTTPS client",
        "the node doesn't trust the registry's TLS",
        "Give the nodes' container runtime the registry's certificate authority.",
    ),
    (r"no space left", _DISK_FULL, "Free space on the node."),
    (
        r"no such host|name resolution|server misbehaving|lookup [\w.-]+(?: on \S+)?: ",
        _UNRESOLVED,
        "Correct the registry's name, or the nodes' DNS: a node doesn't use the cluster's.",
    ),
    (
        r"Service Unavailable|Bad Gateway",
        _OUT_OF_SERVICE,
        "Bring the registry, or the proxy before it, back. The kubelet tries again by itself.",
    ),
    (
        r"dial tcp|i/o timeout|deadline exceeded|unreachable|connection re",
        _UNREACHABLE,
        "Check the registry's name, and the nodes' DNS, proxy and firewall.",
    ),
    (
        r"repository does not exist|or it may not exist",
        _NO_REPOSITORY,
        "Correct the repository's name. If it is private, give the pod or its service account an imagePullSecret.",
    ),
    (
        r"unauthorized|authoriz|authenticat|denied|forbidden|no basic auth",
        _CREDENTIALS,
        "Check the repository's name, and give the pod or its service account an imagePullSecret that may read it.",
    ),
    (r"not ?found|manifest unknown|name unknown|does not exist", _NO_TAG, "Push that tag, or correct it."),
)


@rule("image-pull-fails", Stage.START, reads=(Event, Secret, Service, *ROUTE_KINDS))
def image_pull_fails(workload: Workload, context: Context) -> Iterator[Problem]:
    """A node can't get a container's image.

    `ImagePullBackOff` only says that the kubelet is waiting to try again. The rule reads the runtime's own error and
    tells apart a missing tag, refused credentials, a missing pull secret, a rate limit, a registry that doesn't
    resolve, answer or have a trusted certificate, a wrong platform, an invalid name and `imagePullPolicy: Never`. It
    also covers the runtime's pause image. If the registry runs in this cluster and is down, it is listed under that.

    Fix: depends on the cause. For a missing tag, the patch goes back to the image that Ready pods run.
    """
    for failure in failures(workload, context):
        waiting, container = failure.status.state.waiting, failure.container
        if not waiting or waiting.reason not in PULL_REASONS:
            continue
        told = _pull_errors(failure, context)
        # The status is newer than any Event, but while the kubelet backs off it may not hold the error.
        has_error = waiting.reason == "ErrImagePull" or "ErrImagePull: " in waiting.message
        message = waiting.message if has_error and waiting.message else max([waiting.message, *told[-1:]], key=len)
        # An image's own name may hold any word.
        words = f"{waiting.reason} {message.replace(container.image, '')}"
        words = words.replace(ImageName.parse(container.image).basename, "") if len(container.image) > 12 else words
        cause, remedy = next(((c, r) for p, c, r in _CAUSES if re.search(p, words, re.I)), ("", ""))
        neighbour = _neighbour(failure, context) if cause in (_CREDENTIALS, _NO_REPOSITORY) else None
        cause = _NO_REPOSITORY if neighbour else cause
        working = _working_image(workload, failure)
        fix = Fix(remedy if cause else "Read the pod's Events for the runtime's error.")
        if working and cause in (_NO_TAG, _NO_REPOSITORY, _UNRESOLVED):
            fix = patch_container(workload, container, f"{remedy} Or go back to {working}.", put("/image", working))
        yield error(
            f"{container.image} can't be pulled for {container.name}" + (f": {cause}." if cause else "."),
            [
                f"{waiting.reason} in {failure.where}: {clip(message, 360)}",
                _pull_secrets(failure, context) if cause in (_CREDENTIALS, _NO_REPOSITORY) else None,
                neighbour and f"{neighbour} runs with the same credentials.",
                working and f"Ready pods run {working}.",
            ],
            fix,
            container,
            "/image",
            RESTARTS,
            waits_on=_registry_down(container.image, context) if cause in (_UNREACHABLE, _OUT_OF_SERVICE) else (),
            symptom=Effect.PRESSURE if cause == _DISK_FULL else Effect.NONE,
        )
    if stuck := _without_sandbox_image(context).get(workload):
        nodes = some_of(sorted({each.pod.spec.node_name for each in stuck}))
        yield error(
            f"{these_pods([each.pod for each in stuck])} can't start on {nodes}: the pause image can't be pulled.",
            [stuck[-1].quote],
            Fix("The template is not at fault. On the node, pull that image, or correct the runtime's sandbox_image."),
            explains=RESTARTS,
            key="sandbox",
        )


@per_input
def _without_sandbox_image(context: Context) -> dict[Workload, list[SandboxFailure]]:
    found: dict[Workload, list[SandboxFailure]] = {}
    for failure in sandbox_failures(context)[SandboxFault.IMAGE]:
        found.setdefault(failure.workload, []).append(failure)
    return found


def _registry_down(image: str, context: Context) -> list[Awaited]:
    return _down_behind(image.partition("/")[0].partition(":")[0], context)


@per_key
def _down_behind(host: str, context: Context) -> list[Awaited]:
    """The workloads to which this cluster's own routes send that host's requests."""
    snapshot = context.snapshot
    routed = (each for route in all_routes(snapshot) for each in backends_of(route, snapshot) if host in each.hosts)
    services = (snapshot.get(Service, each.service.namespace, each.service.name) for each in routed if each.service)
    return [Awaited(backend.ref) for service in services if service for backend in down_backends(service, context)]


def _pull_errors(failure: Failure, context: Context) -> list[str]:
    """Oldest first. A pod's image can be changed in place, and its own Events may be gone, so they go by the image."""
    image = failure.container.image
    own = (event for pod in failure.pods[:_SAMPLE] for event in context.snapshot.events_about(pod))
    return _by_image(own).get(image) or _all_pull_errors(failure.pod.namespace, context).get(image, [])


@per_key
def _all_pull_errors(namespace: str, context: Context) -> dict[str, list[str]]:
    return _by_image(context.events("Failed", namespace))


def _by_image(events: Iterable[Event]) -> dict[str, list[str]]:
    """By whatever stands between two quotation marks."""
    index: dict[str, list[str]] = {}
    for message in (event.message for event in events if event.message.startswith(_PULL_ERRORS)):
        for quoted in set(message.split('"')[1:-1]):
            index.setdefault(quoted, []).append(message)
    return index


def _neighbour(failure: Failure, context: Context) -> str | None:
    """A running image of the same owner, or of one spelt nearly so. It speaks for a wrong name, not for credentials."""
    owner, name = _repository(failure.container.image)
    by_owner = _running_images(context).get((failure.pod.namespace, failure.pod.spec.image_pull_secrets), {})
    if not owner or name in by_owner.get(owner, {}):
        return None
    alike = get_close_matches(owner, by_owner, n=1, cutoff=0.93)
    return next(iter(by_owner[alike[0]].values())) if alike else None


def _repository(image: str) -> tuple[str, str]:
    owner, _, name = image.partition("@")[0].rpartition("/")
    return owner, name.partition(":")[0]


@per_input
def _running_images(context: Context) -> dict[tuple[object, ...], dict[str, dict[str, str]]]:
    """By namespace and pull secrets, then by the repository's owner, then by its last part."""
    index: dict[tuple[object, ...], dict[str, dict[str, str]]] = {}
    for pod in (pod for workload in context.workloads for pod in workload.ready_pods[:1]):
        by_owner = index.setdefault((pod.namespace, pod.spec.image_pull_secrets), {})
        for container in pod.spec.containers:
            owner, name = _repository(container.image)
            by_owner.setdefault(owner, {})[name] = container.image
    return index


def _working_image(workload: Workload, failure: Failure) -> str | None:
    containers = (pod.spec.container(failure.container.name) for pod in workload.ready_pods)
    return next((c.image for c in containers if c and c.image != failure.container.image), None)


def _pull_secrets(failure: Failure, context: Context) -> str:
    snapshot, pod = context.snapshot, failure.pod
    names = [secret.name for secret in pod.spec.image_pull_secrets]
    complaints = " ".join(
        e.message for e in snapshot.events_about(pod) if e.reason == "FailedToRetrieveImagePullSecret"
    )
    missing = [
        name
        for name in names
        if not snapshot.get(Secret, pod.namespace, name)
        and (name in complaints or snapshot.coverage.known_missing(Secret, pod.namespace, name))
    ]
    if missing:
        return f"The pull secret {some_of(missing)} doesn't exist in namespace {pod.namespace}."
    return f"The pod pulls with {some_of(names)}." if names else "The pod has no imagePullSecrets."
