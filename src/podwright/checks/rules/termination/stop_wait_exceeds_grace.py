from collections.abc import Iterator

from podwright.checks.context import Context
from podwright.checks.effects import Effect
from podwright.checks.evidence.termination.stopping import ContainerStop, set_grace, stoppings
from podwright.checks.fixes import patch_workload
from podwright.checks.rule import Problem, Stage, rule, warning
from podwright.lifecycle.stop import Timed
from podwright.model.words import duration
from podwright.model.workload import Workload


@rule("stop-wait-exceeds-grace", Stage.STOP, symptom=Effect.KILLED_WHILE_STOPPING)
def stop_wait_exceeds_grace(workload: Workload, context: Context) -> Iterator[Problem]:
    """The program is set to wait for its work longer than the grace period leaves it.

    The preStop hook, the program's own shutdown delay and its wait for open work all come out of one grace period.
    Whatever is left at its end gets SIGKILL, so the configured wait is a promise that can't be kept. The rule reads
    flags and variables with names such as `--graceful-timeout` or `SHUTDOWN_TIMEOUT`, and from mounted ConfigMaps
    and [images](../images.md) supervisord's `stopwaitsecs`, nginx's `worker_shutdown_timeout`, php-fpm's
    `process_control_timeout` and their like. supervisord stops its groups in turn, so their waits add up.

    Fix: raise `terminationGracePeriodSeconds` above the sum, or shorten the wait.
    """
    for stopping in stoppings(workload, context).values():
        budget = stopping.budget
        waits = _supervised_waits(stopping)
        if stopping.own_wait and stopping.own_wait.seconds > sum(wait.seconds for wait in waits):
            waits = [stopping.own_wait]
        own = list(dict.fromkeys(filter(None, (stopping.own_delay, *waits))))
        total = budget.hook + sum(step.seconds for step in own)
        if not own or total <= budget.grace:
            continue
        steps = [Timed(budget.hook, "the preStop hook"), *own] if budget.hook else own
        guessed = any(step.guessed for step in own)
        summary = f"Raise terminationGracePeriodSeconds to {total + 5:.0f}."
        yield warning(
            f"{stopping.container.name} may take {duration(total)} to stop, "
            f"but gets SIGKILL when the grace period of {duration(budget.grace)} ends.",
            [" + ".join(f"{duration(step.seconds)} for {step.source}" for step in steps) + ".", *stopping.chains],
            patch_workload(workload, summary, set_grace(workload, total + 5), "review" if guessed else "safe"),
            stopping.container,
        )


def _supervised_waits(stopping: ContainerStop) -> list[Timed]:
    """The longest of each of supervisord's groups, in the order in which they stop."""
    longest: dict[tuple[int, str], Timed] = {}
    for program in (delivery.supervised for delivery in stopping.deliveries):
        if program and program.wait_seconds:
            wait = Timed(program.wait_seconds, f"stopwaitsecs of [{program.section}] at {program.wait_at}")
            longest[program.group] = max(wait, longest.get(program.group, wait))
    return [longest[group] for group in sorted(longest, reverse=True)]
