"""Names the causes of failures and risks."""

from collections.abc import Iterable

from podwright.api.alternatives import judge_each
from podwright.api.loading import Loaded, words
from podwright.api.naming import refs_named
from podwright.checks import engine
from podwright.checks.catalogue import rule_named
from podwright.checks.silence import Silence
from podwright.results.findings import CheckResult


def check(loaded: Loaded, names: str | Iterable[str] = (), *, ignore: str | Iterable[str] = ()) -> CheckResult:
    """What `podwright check` finds, on the workloads that `names` such as `deploy/web` mean, or on all.

    `ignore` takes `RULE` or `RULE:OBJECT`, as `--ignore` does.
    """
    only = refs_named(words(names), loaded.snapshot, loaded.namespace)
    silences = silences_of(words(ignore))
    return judge_each(loaded.reading, lambda snapshot: engine.check(snapshot, silences=silences, only=only))


def silences_of(flags: Iterable[str]) -> list[Silence]:
    parts = (word.partition(":") for flag in flags for word in flag.split(",") if word)
    return [Silence(rule_named(rule).id, objects or "*") for rule, _, objects in parts]
