"""Finds the rules: each module in a stage's package defines one."""

import difflib
import importlib
import pkgutil
from functools import cache

from podwright.checks.rule import Rule, Stage
from podwright.model.errors import PodwrightError


@cache
def all_rules() -> dict[str, Rule]:
    """By id, in the order of a pod's life."""
    rules: dict[str, Rule] = {}
    for stage in Stage:
        package = importlib.import_module(f"podwright.checks.{stage.lower()}")
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(found.name)
            rules |= {value.id: value for value in vars(module).values() if isinstance(value, Rule)}
    return rules


def rule_named(rule_id: str) -> Rule:
    if rule_id not in all_rules():
        close = difflib.get_close_matches(rule_id, all_rules(), n=1, cutoff=0.5)
        hint = f"did you mean {close[0]}?" if close else "`podwright explain` lists the rules"
        raise PodwrightError(f"there is no rule {rule_id}; {hint}")
    return all_rules()[rule_id]
