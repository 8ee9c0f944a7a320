"""The tools. A model reads their docstrings, and none of them changes anything."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import ToolAnnotations
from msgspec.structs import replace
from pydantic import Field, ValidationError

from podwright import __version__
from podwright.app.check import Checker, CheckRequest
from podwright.app.fit import FitRequest, fit
from podwright.app.images import ImageSources
from podwright.app.moves.drain import DrainRequest, plan_drain
from podwright.app.session import Session
from podwright.app.settings import load_settings
from podwright.app.simulate import SimulateRequest, simulate_apply, simulate_scenario, simulate_step
from podwright.app.simulate_drain import SimulateDrainRequest, simulate_nodes
from podwright.app.trace import TraceRequest, trace
from podwright.checks.catalogue import all_rules, rule_named
from podwright.cluster.client.access import Target
from podwright.mcp_server.answers import NOTICE
from podwright.mcp_server.calls import call
from podwright.mcp_server.malformed import replies_to
from podwright.model.errors import PodwrightError
from podwright.model.scenario import MOST_REPLICAS, Removal, Scale, Step
from podwright.rebalance.move_evaluator import MoveOptions
from podwright.report.diagnosis.document import check_json
from podwright.report.fit import fit_json
from podwright.report.plan import plan_json
from podwright.report.simulation import simulation_json
from podwright.report.trace import trace_json
from podwright.results.findings import Severity

_Paths = Annotated[
    Sequence[str],
    Field(description="Manifests, dumps, snapshots or a bundle, below the working folder. Empty for the live cluster."),
]
_Namespace = Annotated[str | None, Field(description="One namespace, or * for all. By default the kubeconfig's.")]
_Context = Annotated[str | None, Field(description="A context of the kubeconfig. By default the current one.")]
_Names = Annotated[Sequence[str], Field(description="Objects as KIND/NAME, such as deploy/web.")]


class Tools:
    """For the cluster that the operator chose, or else for those of the kubeconfig."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def check(
        self,
        paths: _Paths = (),
        names: _Names = (),
        namespace: _Namespace = None,
        context: _Context = None,
        severity: Literal["error", "warning", "note"] = "warning",
    ) -> str:
        """Name the root cause of each failure or risk in Kubernetes workloads, with evidence and a fix. Start here.

        The likeliest cause comes first, and a finding with caused_by is a symptom. The verdict `incomplete` means that
        too little could be read to say that nothing is wrong.
        """

        def work(session: Session) -> str:
            settings = load_settings(None)
            request = CheckRequest(
                paths=paths,
                names=names,
                severity=Severity(severity),
                silences=settings.silences,
                workload_kinds=settings.workload_kinds,
                images=ImageSources(dockerfiles=False),  # A build's context may lie outside the working folder.
            )
            return check_json(Checker(session, request).run().result)

        return call(self._in(context), namespace, work)

    def explain(self, rule: str | None = None) -> str:
        """The page of a rule that a finding names: its cause and its fix. Without a rule, a line about each."""
        if not rule:
            return "\n".join(f"{each.id}: {each.description}" for each in all_rules().values())
        try:
            return rule_named(rule[:100]).page
        except PodwrightError as error:
            raise ToolError(str(error)) from None

    def trace(self, target: str, caller: str | None = None, paths: _Paths = (), namespace: _Namespace = None) -> str:
        """The way of a request hop by hop, and where it breaks. No traffic is sent.

        target is a URL, or a route, Service or workload as KIND/NAME[:PORT]. caller is a workload as KIND/NAME.
        """
        request = TraceRequest(target, caller, paths)
        return call(self._target, namespace, lambda session: trace_json(trace(session, request)))

    def fit(
        self, names: _Names = (), manifests: Sequence[str] = (), paths: _Paths = (), namespace: _Namespace = None
    ) -> str:
        """Where one more pod of each workload could go, how many more fit, and why each other node refuses.

        Give the names of the cluster's workloads, or the files of new ones as manifests. paths holds the cluster.
        """
        if not names and not manifests:
            raise ToolError("give names or manifests")
        request = FitRequest(manifests, names, paths)
        return call(self._target, namespace, lambda session: fit_json(fit(session, request)))

    def simulate(
        self,
        action: Literal["restart", "scale", "delete", "evict", "drain", "apply", "run"],
        subject: str,
        replicas: Annotated[int | None, Field(ge=0, le=MOST_REPLICAS)] = None,
        paths: _Paths = (),
        namespace: _Namespace = None,
    ) -> str:
        """Play a change in virtual time: which requests are lost, what hangs, and how it ends. Nothing really happens.

        subject is a workload as KIND/NAME; for drain a node, for apply a manifest's file, for run a scenario's file.
        scale needs replicas. drain plays kubectl drain --ignore-daemonsets.
        """
        if (action == "scale") != (replicas is not None):
            raise ToolError("scale, and no other action, takes replicas")

        def work(session: Session) -> str:
            request = SimulateRequest(paths)
            if action == "drain":
                drain = SimulateDrainRequest(MoveOptions(), nodes=(subject,), ignore_daemonsets=True)
                report = simulate_nodes(session, request, drain)
            elif action in ("apply", "run"):
                report = (simulate_apply if action == "apply" else simulate_scenario)(session, request, subject)
            else:
                steps = {
                    "restart": Step(restart=subject),
                    "scale": Step(scale=Scale(workload=subject, replicas=replicas or 0)),
                    "delete": Step(delete=Removal(workload=subject)),
                    "evict": Step(evict=Removal(workload=subject)),
                }
                report = simulate_step(session, request, steps[action])
            return simulation_json(report.simulation)

        return call(self._target, namespace, work)

    def plan_drain(
        self, nodes: Annotated[Sequence[str], Field(min_length=1)], paths: _Paths = (), ignore_daemonsets: bool = True
    ) -> str:
        """Plan to empty nodes: where each pod would land, and what blocks. Nothing is cordoned or moved."""
        options = MoveOptions(replacement_first=True, steer=True)
        request = DrainRequest(options, nodes, ignore_daemonsets=ignore_daemonsets)
        return call(self._target, None, lambda session: plan_json(plan_drain(session, request, paths)))

    def _in(self, context: str | None) -> Target:
        """A flag that names a cluster or gives a credential is meant for one cluster, and so pins it."""
        own = self._target
        if not context or context == own.context:
            return own
        if any((own.context, own.cluster, own.server, own.user, own.token, own.client_certificate)):
            raise ToolError("this server was started for one cluster, so a call can't choose a context")
        return replace(own, context=context)


class _StrictServer(MCPServer):
    """Refuses what the SDK drops in silence."""

    async def run_stdio_async(self) -> None:
        server = self._lowlevel_server
        passed_on, valid = anyio.create_memory_object_stream[SessionMessage | Exception]()
        async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(server.run, valid, outgoing, server.create_initialization_options())
            async with incoming, passed_on:
                async for message in incoming:
                    for reply in replies_to(message) if isinstance(message, ValidationError) else ():
                        await outgoing.send(SessionMessage(reply))
                    await passed_on.send(message)

    async def call_tool(self, name: str, arguments: dict[str, Any], *rest: Any, **named: Any) -> Any:
        """Without this, `path` for `paths` would get an answer about the live cluster."""
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known)):
                raise ToolError(f"{name} has no argument {unknown[0][:100]!r}; it takes {', '.join(known)}")
        return await super().call_tool(name, arguments, *rest, **named)


def server_for(target: Target) -> MCPServer:
    server = _StrictServer(
        "podwright", version=__version__, instructions=f"Read-only diagnosis of Kubernetes. {NOTICE}", log_level="ERROR"
    )
    tools = Tools(target)
    for tool in (tools.check, tools.explain, tools.trace, tools.fit, tools.simulate, tools.plan_drain):
        server.add_tool(tool, annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    return server
