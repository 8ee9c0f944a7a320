from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.failures import failures
from podwright.checks.evidence.quotes import last_words
from podwright.checks.fixes import patch_container, put
from podwright.checks.rule import RESTARTS, Problem, Stage, error, note, rule, warning
from podwright.model.image.images import ImageName
from podwright.model.objects.containers import Container
from podwright.model.objects.events import Event
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.words import count_of, some_of
from podwright.model.workload import Workload
from podwright.results.findings import Fix

_BY_ANOTHER_BUILD = RESTARTS | Effect.OTHER_BUILD


@rule("mutable-tag-drift", Stage.ROLL, reads=(Event,))
def mutable_tag_drift(workload: Workload, context: Context) -> Iterator[Problem]:
    """Pods with the same image tag run different builds, because the tag was pushed again.

    A tag is resolved on each node, when a pod starts. After a second push, a scale-up or an eviction is an unplanned
    deployment, and a rollback doesn't go back. The rule compares the `imageID` of pods of one revision, and allows for
    nodes of different architectures. It is an error when only the pods of one build fail, and their failure is then
    listed under it. A tag such as `latest` with no drift yet is a note. With `--registry`, it also finds a tag that
    now points at another build than the pods run.

    Fix: give each build a tag of its own, or pin the digest.
    """
    for container in workload.spec.all_containers:
        image = ImageName.parse(container.image)
        problem = None if image.digest else _drift(workload, context, container) or _moved(workload, context, container)
        if problem:
            yield problem
        elif image.moves and container.image:
            fix = Fix("Use a tag that is never pushed again, or pin the digest.")
            summary = f"{container.name} runs {container.image}, a tag that moves, so a restart can change the build."
            yield note(summary, [], fix, container, "/image")


def _drift(workload: Workload, context: Context, container: Container) -> Problem | None:
    running = {
        s.image_id for pod in workload.active_pods for s in pod.status.all_containers if s.name == container.name
    }
    if len(running) < 2:
        return None
    deaths = [
        failure
        for failure in failures(workload, context)
        if failure.container.name == container.name and not failure.recovered and failure.last_exit
    ]
    failing = {pod.name for failure in deaths for pod in failure.pods}
    # A restart is meant to pick up the new build; that is drift only if the new build fails.
    for pods in (workload.new_pods, workload.active_pods if failing else []):
        for builds in _comparable(pods, container, context):
            bad = {build for build, members in builds.items() if all(pod.name in failing for pod in members)}
            good = {build for build, members in builds.items() if any(pod.ready for pod in members)}
            if len(builds) > 1 and (pods is workload.new_pods or (bad and good)):
                problem = _problem(workload, container, builds, bad if good else set(), good)
                return replace(problem, evidence=[*problem.evidence, *(last_words(deaths[0].log, 1) if deaths else ())])
    return None


def _moved(workload: Workload, context: Context, container: Container) -> Problem | None:
    """The pods agree with each other, but no longer with the registry."""
    published = context.snapshot.images.published.get(container.image)
    if published is None:
        return None
    own = ImageName.parse(container.image).repository
    stale: dict[ImageName, list[Pod]] = defaultdict(list)
    for builds in _comparable(workload.new_pods, container, context):
        for build, pods in builds.items():
            # Under another repository's name, as from a mirror or an import, the same build may have another digest.
            if build.digest and build.repository in ("", own) and build.digest not in published.same_build:
                stale[build] += pods
    if not stale:
        return None
    pulls = container.image_pull_policy == "Always"
    problem = _problem(workload, container, stale, set(), set())
    return replace(
        problem,
        summary=f"{container.image} now points at another build than its pods run, so a new pod "
        f"{'' if pulls else 'on a node without the old one '}is an unplanned deployment.",
        evidence=[f"The registry has {published.digest[:19]}.", *problem.evidence],
    )


def _comparable(pods: list[Pod], container: Container, context: Context) -> list[dict[ImageName, list[Pod]]]:
    """Pods by build. Digests compare only within one repository and architecture, and for one configuration."""
    groups: dict[object, dict[ImageName, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    for pod in pods:
        own = pod.spec.container(container.name)
        status = next((s for s in pod.status.all_containers if s.name == container.name and s.image_id), None)
        if own and status and own.image == container.image:
            build, node = ImageName.parse(status.image_id), context.snapshot.get(Node, "", pod.spec.node_name)
            configuration = (own.command, own.args, own.env, *(probe.written for _, probe in own.probes()))
            groups[build.repository, node and node.labels.get("kubernetes.io/arch"), configuration][build].append(pod)
    return list(groups.values())


def _problem(
    workload: Workload,
    container: Container,
    builds: dict[ImageName, list[Pod]],
    bad: set[ImageName],
    good: set[ImageName],
) -> Problem:
    evidence = [
        f"{build.digest[:19]} runs in {count_of(len(pods), 'pod')} on {some_of(pod.spec.node_name for pod in pods)}"
        + (", and fails." if build in bad else ".")
        for build, pods in builds.items()
    ]
    best = max((build for build in builds if build in good or not good), key=lambda build: len(builds[build]))
    fix = Fix("Give each build a tag of its own, and roll out the one that you want.")
    if best.repository:  # A bare ID names the image on that node only; it can't be pulled.
        patch = put("/image", f"{container.image}@{best.digest}")
        fix = patch_container(workload, container, "Pin the build that most working pods run.", patch)
    summary = f"{container.image} runs as {len(builds)} different builds"
    if bad:
        return error(f"{summary}, and one of them fails.", evidence, fix, container, "/image", _BY_ANOTHER_BUILD)
    return warning(f"{summary}, so the tag was pushed again.", evidence, fix, container, "/image")
