"""Whether a pod can be spared for the time of its move. It knows nothing of policies.

The moves of one workload are made one after another, each once the last replacement is Ready. So a move uses up a
disruption for good only if its replacement has no node.
"""

from podwright.model.meta import Ref
from podwright.model.pods import Pod
from podwright.model.policies import BudgetStatus, PodDisruptionBudget
from podwright.model.selectors import LabelSelector
from podwright.model.words import some_of
from podwright.rebalance.board import Board, Seat
from podwright.rebalance.obstacle import Obstacle
from podwright.results.plan import Ground


class Disruptions:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._covered: dict[Ref, list[Seat]] = {}

    def obstacle(self, seat: Seat) -> Obstacle | None:
        return self._by_budget(seat) or self._as_last_ready(seat)

    def obstacle_beside(self, seat: Seat, *, past_zero: bool) -> Obstacle | None:
        """For a pod whose replacement comes first. Both count as healthy then, so a budget need only be met now."""
        if not past_zero and (budget := self.zero_budget(seat.origin)):
            reason = f"PodDisruptionBudget {budget.name} has maxUnavailable: 0, which asks for it to be left alone"
            return Obstacle(Ground.BUDGET, reason)
        return self._by_budget(seat, extra=1)

    def zero_budget(self, pod: Pod) -> PodDisruptionBudget | None:
        return next((budget for budget in self.budgets_of(pod) if budget.spec.max_unavailable in (0, "0%")), None)

    def is_only_pod(self, seat: Seat) -> bool:
        """Whether evicting it takes its workload down until the replacement is Ready."""
        return len(self._board.crew(self._board.workload(seat.origin))) == 1 and seat.ready

    def budgets_of(self, pod: Pod) -> list[PodDisruptionBudget]:
        budgets = self._board.snapshot.in_namespace(PodDisruptionBudget, pod.namespace)
        return [budget for budget in budgets if budget.selects(pod.labels)]

    def _as_last_ready(self, seat: Seat) -> Obstacle | None:
        workload = self._board.workload(seat.origin)
        others = [other for other in self._board.crew(workload) if other is not seat and other.pod]
        if not seat.ready or any(other.ready for other in others):
            return None
        # A sibling may have been evicted so recently that its replacement does not exist yet.
        if workload.replicas is None or workload.runs_to_completion:
            missing = any(pod.terminating for pod in workload.pods)
        else:
            missing = workload.replicas > 1
        if others or missing:
            reason = f"it is the last Ready pod of {workload.ref}, whose other pods are moving or not Ready"
            return Obstacle(Ground.LAST_READY, reason, transient=True)
        return None

    def _by_budget(self, seat: Seat, extra: int = 0) -> Obstacle | None:
        """As the eviction API decides, with `extra` more healthy pods."""
        pod = seat.origin
        if pod.finished or pod.status.phase == "Pending" or not (budgets := self.budgets_of(pod)):
            return None
        if len(budgets) > 1:
            names = some_of(budget.name for budget in budgets)
            return Obstacle(Ground.BUDGET, f"the eviction API refuses a pod under several budgets: {names}")
        budget, status = budgets[0], budgets[0].status
        seats, reported = self._seats_under(budget), status != BudgetStatus()
        expected = status.expected_pods or self._expected(seats)
        desired = status.desired_healthy if reported else budget.desired_healthy(expected)
        healthy = sum(each.ready for each in seats)
        if not seat.ready and budget.lets_unready_go(healthy, desired):
            return None
        if healthy + extra <= desired:
            reason = (
                f"PodDisruptionBudget {budget.name} allows no disruption: it needs {desired} Ready and has {healthy}"
            )
            return Obstacle(Ground.BUDGET, reason, transient=desired < expected)
        lost = sum(not each.ready and each.origin.ready for each in seats)
        if reported and (
            status.disruptions_allowed + extra <= lost or 0 < status.observed_generation < budget.metadata.generation
        ):
            return Obstacle(
                Ground.BUDGET, f"PodDisruptionBudget {budget.name} allows no disruption now", transient=True
            )
        return None

    def _seats_under(self, budget: PodDisruptionBudget) -> list[Seat]:
        if budget.ref not in self._covered:
            pods = self._board.snapshot.pods_matching(budget.namespace, budget.spec.selector or LabelSelector())
            self._covered[budget.ref] = self._board.seats_of([pod for pod in pods if pod.active])
        return self._covered[budget.ref]

    def _expected(self, seats: list[Seat]) -> int:
        owners = {self._board.workload(seat.origin) for seat in seats}
        return sum(len(owner.active_pods) if owner.replicas is None else owner.replicas for owner in owners)
