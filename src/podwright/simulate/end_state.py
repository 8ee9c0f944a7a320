"""The cluster as a run has left it, as a Snapshot."""

from collections.abc import Iterator

from msgspec.structs import replace

from podwright.model.objects import controllers as api
from podwright.model.objects.events import Event, Subject
from podwright.model.objects.meta import Condition, ManagedObjectMeta, Object, OwnerReference
from podwright.model.objects.network import Endpoints, EndpointSlice
from podwright.model.objects.pods import Pod
from podwright.model.objects.policies import BudgetStatus, PodDisruptionBudget, QuotaStatus, ResourceQuota
from podwright.model.snapshot import Snapshot
from podwright.model.workload import TEMPLATE_HASH
from podwright.simulate.controllers.controller import WorkloadController
from podwright.simulate.controllers.deployment import DeploymentController
from podwright.simulate.pod_objects import pod_events, rejected_pod, stored_pod
from podwright.simulate.pods.replicas import RejectedPod, Revision
from podwright.simulate.world import World


def current_snapshot(world: World) -> Snapshot:
    cluster, coverage = world.cluster, world.cluster.snapshot.coverage
    listed = {kind: where for kind, where in coverage.listed.items() if kind != "EndpointSlice"}
    return Snapshot(
        _objects(world),
        coverage=replace(coverage, listed=listed),
        now=cluster.date(cluster.clock.now),
        version=cluster.snapshot.version,
        logs=cluster.logs,
        origins=cluster.origins,
    )


def latest_snapshot(world: World) -> Snapshot:
    """The input itself while no time has passed, as it shows more than a run keeps, such as budgets' statuses."""
    return current_snapshot(world) if world.clock.now else world.cluster.snapshot


def _objects(world: World) -> Iterator[Object]:
    """Later objects replace earlier ones. What the input's statuses had counted is dropped, to be counted afresh."""
    cluster = world.cluster
    pods = (pod.metadata for controller in world.controllers.values() for pod in controller.workload.pods)
    taken = {(meta.namespace, meta.name) for meta in pods}
    for found in cluster.snapshot:
        if isinstance(found, ResourceQuota):
            yield replace(
                found, spec=replace(found.spec, hard=found.spec.hard or found.status.hard), status=QuotaStatus()
            )
        elif isinstance(found, PodDisruptionBudget):
            yield replace(found, status=BudgetStatus())
        elif isinstance(found, Pod):
            if (found.metadata.namespace, found.metadata.name) not in taken and not found.finished:
                yield found
        elif not isinstance(found, Endpoints | EndpointSlice):
            yield found
    for _, pod in cluster.collector.pods:
        yield rejected_pod(pod, cluster) if isinstance(pod, RejectedPod) else pod
    # Siblings come together, which spares a Ledger and the grouping into workloads most of their work.
    for replica in (each for controller in world.controllers.values() for each in controller.group.pods.values()):
        yield stored_pod(replica, cluster)
        yield from pod_events(replica, cluster)
    for controller in world.controllers.values():
        if isinstance(owner := controller.object, api.Controller) and not isinstance(owner, api.Job):
            yield _owner(controller, owner)
        if isinstance(controller, DeploymentController):
            yield from (_replica_set(controller, revision) for revision in controller.revisions)
        elif refusal := controller.newest.refusal:
            yield Event(
                metadata=ManagedObjectMeta(f"{controller.ref.name}.refused", namespace=controller.ref.namespace),
                reason="FailedCreate",
                involved_object=Subject(*controller.ref),
                core_message=refusal,
                last_timestamp=cluster.date(cluster.clock.now),
            )


def _owner(controller: WorkloadController, owner: api.Controller) -> api.Controller:
    newest, conditions = controller.newest, []
    if isinstance(controller, DeploymentController) and controller.timed_out:
        conditions.append(Condition("Progressing", "False", "ProgressDeadlineExceeded"))
    is_daemon = isinstance(owner, api.DaemonSet)
    status = api.ControllerStatus(
        tuple(conditions),
        observed_generation=owner.metadata.generation,
        replicas=controller.active,
        ready_replicas=controller.ready,
        available_replicas=controller.available,
        updated_replicas=len(newest.active),
        current_revision=next((r.hash for r in controller.revisions if r.active), newest.hash),
        update_revision=newest.hash,
        desired_number_scheduled=controller.desired if is_daemon else None,
        current_number_scheduled=controller.active,
        updated_number_scheduled=len(newest.active),
        number_ready=controller.ready,
    )
    annotations = {key: value for key, value in owner.metadata.annotations.items() if "daemonset.template" not in key}
    metadata = replace(owner.metadata, uid=owner.metadata.uid or str(owner.ref), annotations=annotations)
    spec = replace(owner.spec, replicas=None if is_daemon else controller.desired)
    return replace(owner, metadata=metadata, spec=spec, status=status)


def _replica_set(controller: DeploymentController, revision: Revision) -> api.ReplicaSet:
    template = revision.template
    labels = template.metadata.labels | {TEMPLATE_HASH: revision.hash}
    metadata = ManagedObjectMeta(
        name=revision.name,
        namespace=controller.ref.namespace,
        uid=revision.name,
        labels=labels,
        annotations={api.REVISION: str(revision.number)},
        owner_references=(OwnerReference("Deployment", controller.ref.name, api_version="apps/v1", controller=True),),
        creation_timestamp=controller.cluster.date(revision.created),
    )
    selector = controller.spec.selector
    spec = api.ControllerSpec(
        revision.replicas,
        selector and replace(selector, match_labels=selector.match_labels | {TEMPLATE_HASH: revision.hash}),
        replace(template, metadata=replace(template.metadata, labels=labels)),
    )
    status = api.ControllerStatus(
        (Condition("ReplicaFailure", "True", "FailedCreate", revision.refusal),) if revision.refusal else (),
        replicas=len(revision.active),
        ready_replicas=revision.ready,
        available_replicas=revision.available,
    )
    return api.ReplicaSet("apps/v1", metadata, spec, status)
