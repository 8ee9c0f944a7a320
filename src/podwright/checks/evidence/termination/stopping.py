"""How each container of a workload stops."""

from collections.abc import Iterator, Mapping

import msgspec

from podwright.checks.context import Context, per_workload
from podwright.checks.evidence.termination.sleep_program import has_sleep
from podwright.checks.evidence.traffic import Traffic
from podwright.checks.fixes import Safety, patch_workload, put, under
from podwright.entrypoint.delivery import Delivery
from podwright.entrypoint.server_settings import settings_files
from podwright.entrypoint.servers import server_run_by
from podwright.entrypoint.shell import commands_of
from podwright.entrypoint.signals import deliveries
from podwright.lifecycle.stop import StopBudget, Timed, own_delay, own_wait, stop_budget
from podwright.model.container_view import ContainerView
from podwright.model.objects.containers import Container, EnvVar
from podwright.model.releases.features import Feature, first_release
from podwright.model.workload import Workload
from podwright.results.chains import chain_text
from podwright.results.findings import Fix, Patch

SLEEP_ACTION_SINCE = first_release(Feature.SLEEP_ACTION)


class ContainerStop(msgspec.Struct, frozen=True):
    container: Container
    budget: StopBudget
    deliveries: list[Delivery]
    own_delay: Timed | None
    own_wait: Timed | None
    view: ContainerView
    unread: Mapping[str, str]
    """The ConfigMaps for lack of whose text a chain ends early, each with the path that led to it."""

    @property
    def chains(self) -> list[str]:
        """Evidence: the way of the stop signal to each server, and where that was read."""
        chains = (delivery.chain for delivery in self.deliveries)
        lines = [chain_text(chain) for chain in chains if len(chain) > (not self.view.seen)]
        shared = self.view.spec.share_process_namespace or self.view.spec.host_pid
        found = [f"From {'the command' if shared else 'PID 1'}: {line}" for line in lines]
        return [*found, f"{self.container.image} was read from {self.provenance}."] if self.provenance else found

    @property
    def provenance(self) -> str | None:
        image = self.view.image
        if not self.view.seen:
            return None
        unseen = image.entrypoint is None and not self.container.command
        return image.source + (f"; its base, {image.base}, may add an entrypoint" if unseen else "")

    @property
    def ignores_signal(self) -> bool:
        """A shell as PID 1 that swallows the signal is an accidental delay."""
        return any(delivery.ignored for delivery in self.deliveries)

    @property
    def keeps_serving(self) -> float:
        """The seconds after the deletion for which it is certain to accept requests."""
        return self.budget.serving + (self.own_delay.seconds if self.own_delay else 0)


@per_workload
def stoppings(workload: Workload, context: Context) -> dict[str, ContainerStop]:
    """By container name, injected containers included."""
    pod = workload.new_pods[-1] if workload.new_pods else None
    reported = {status.name: status.stop_signal for status in pod.status.all_containers} if pod else {}
    injected = [c for c in pod.spec.containers if not workload.spec.container(c.name)] if pod else []
    found = {}
    for container in (*workload.spec.running_containers, *injected):
        view = context.view(workload, container)
        routes = deliveries(view, reported.get(container.name, ""))
        unread = {} if all(route.argv for route in routes) else view.missed()
        runs = list(_as_run(view, routes))
        found[container.name] = ContainerStop(
            container,
            stop_budget(workload.spec, container, view),
            routes,
            max(filter(None, (own_delay(*run) for run in runs)), default=None),
            max(filter(None, (own_wait(*run) for run in runs)), default=None),
            view,
            unread,
        )
    return found


def _as_run(view: ContainerView, routes: list[Delivery]) -> Iterator[tuple[Container, Mapping[str, str]]]:
    """The container with its mounted files; and then each server with the flags, variables and files that it gets."""
    container = view.container
    yield container, view.mounted
    if not view.seen and not view.mounted:
        return
    own = {variable.name for variable in container.env}
    env = tuple(EnvVar(name, value) for name in view.image.env.keys() - own if (value := view.variable(name)))
    for delivery in routes:
        server = server_run_by(delivery.argv)
        files = settings_files(server, delivery, view).files if server else []
        yield Container(command=delivery.argv, env=env), {file.name: file.text for file in files}


class SleepHook(msgspec.Struct, frozen=True):
    """How one container can be made to wait."""

    by_action: bool
    """Or else by the image's `sleep`."""
    safety: Safety = "safe"
    needs: str = ""
    """A sentence on what the input doesn't show to be there."""

    def patch(self, container: Container, seconds: int) -> Patch:
        """Paths are from the container."""
        hook = {"sleep": {"seconds": seconds}} if self.by_action else {"exec": {"command": ["sleep", str(seconds)]}}
        return put("/lifecycle/preStop", hook) if container.lifecycle else put("/lifecycle", {"preStop": hook})


def sleep_hook(workload: Workload, container: Container, context: Context) -> SleepHook:
    """With no version it is the command: every release accepts that, and older ones refuse the sleep action."""
    features = context.snapshot.features
    used = any(each.pre_stop and each.pre_stop.sleep for each in workload.spec.all_containers)
    if features.lets_fix_use(Feature.SLEEP_ACTION) or (features.version is None and used):
        return SleepHook(by_action=True)
    found = has_sleep(context.view(workload, container))
    if found:
        return SleepHook(by_action=False)
    if found is False and features.version is None:
        return SleepHook(
            True, "review", f"Such an image may lack `sleep`, so this needs Kubernetes {SLEEP_ACTION_SINCE}."
        )
    return SleepHook(False, "review" if features.version else "safe", "The image must have `sleep`.")


def wanted_delay(route: Traffic) -> int:
    """kube-proxy needs about a second, so five leave a margin. Load balancers deregister far more slowly."""
    return route.balancer.advised if route.balancer else 15 if route.exposed else 5


def delayed_containers(workload: Workload, context: Context, seconds: int) -> list[Container]:
    """Every ordinary container that has no real hook, since they all stop together."""
    return [
        container
        for container in workload.spec.containers
        if stoppings(workload, context)[container.name].budget.hook < seconds
        and (not container.pre_stop or container.pre_stop.sleep or _only_sleeps(container))
    ]


def delay_fix(workload: Workload, context: Context, seconds: int, grace: int | None = None) -> Fix:
    """Without `grace`, the grace period grows by the delay."""
    room = "and add that to the grace period" if grace is None else f"in a grace period of {grace} s"
    summary = f"Keep serving for {seconds} s with a preStop sleep, {room}."
    hooks = [(each, sleep_hook(workload, each, context)) for each in delayed_containers(workload, context, seconds)]
    if not hooks:
        return Fix(summary)
    patch: Patch = []
    for container, hook in hooks:
        patch += under(workload.container_path(container) or "", hook.patch(container, seconds))
    patch += set_grace(workload, workload.spec.termination_grace_period_seconds + seconds if grace is None else grace)
    summary = " ".join(dict.fromkeys([summary, *(hook.needs for _, hook in hooks if hook.needs)]))
    return patch_workload(workload, summary, patch, "safe" if all(h.safety == "safe" for _, h in hooks) else "review")


def _only_sleeps(container: Container) -> bool:
    hook = container.pre_stop
    commands = commands_of(hook.exec.command) if hook and hook.exec else ()
    return [command.program for command in commands] == ["sleep"]


def set_grace(workload: Workload, seconds: float) -> Patch:
    return put(f"{workload.spec_path}/terminationGracePeriodSeconds", round(seconds))
