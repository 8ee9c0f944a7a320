"""Finds the rules: each module under `rules` defines one."""

import importlib
from collections.abc import Iterable, Set
from functools import cache
from pathlib import Path
from types import ModuleType

from podwright.checks import rules
from podwright.checks.rule import Kinds, Rule, Stage
from podwright.model.errors import PodwrightError
from podwright.model.objects.config import ConfigMap, Secret
from podwright.model.objects.controllers import ControllerRevision
from podwright.model.objects.kinds import ADD_ON_KINDS
from podwright.model.objects.meta import Object
from podwright.model.objects.nodes import Lease, Namespace, Node
from podwright.model.words import closest
from podwright.model.workload import WORKLOAD_KINDS

ALWAYS_READ: Kinds = (*WORKLOAD_KINDS, Node, Lease, Namespace, ControllerRevision, ConfigMap, Secret, *ADD_ON_KINDS)
"""For the workloads themselves, the dead nodes, silences by annotation, what changed, and add-ons' conditions."""


@cache
def all_rules() -> dict[str, Rule]:
    """By id, in the order of a pod's life."""
    return _rules_in(f"{subject.__name__}.{name}" for subject, name in _modules())


def rules_for_manifests(contents: Set[type | str]) -> dict[str, Rule]:
    """Those that may have something to say about bare manifests with these kinds and fields. No other is imported."""

    def may_speak(subject: ModuleType, name: str) -> bool:
        if needed := getattr(subject, "MANIFESTS_NEED_ONE_OF", {}).get(name):
            return not contents.isdisjoint(needed)
        return name not in getattr(subject, "QUIET_ON_MANIFESTS", ())

    return _rules_in(f"{subject.__name__}.{name}" for subject, name in _modules() if may_speak(subject, name))


@cache
def _modules() -> list[tuple[ModuleType, str]]:
    """pkgutil or a glob would take several times as long."""
    folders = (each.name for each in Path(rules.__path__[0]).iterdir() if each.is_dir() and each.name[0].islower())
    subjects = [importlib.import_module(f"{rules.__name__}.{folder}") for folder in folders]
    return [
        (subject, file.name.removesuffix(".py"))
        for subject in subjects
        for file in Path(subject.__path__[0]).iterdir()
        if file.name.endswith(".py") and file.name[0].islower()
    ]


def _rules_in(names: Iterable[str]) -> dict[str, Rule]:
    modules, stages = map(importlib.import_module, sorted(names)), list(Stage)
    defined = [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]
    return {rule.id: rule for rule in sorted(defined, key=lambda rule: (stages.index(rule.stage), rule.id))}


def rule_named(rule_id: str) -> Rule:
    if rule_id not in all_rules():
        close = closest(rule_id, all_rules(), cutoff=0.5)
        hint = f"did you mean {close}?" if close else "`podwright explain` lists the rules"
        raise PodwrightError(f"there is no rule {rule_id}; {hint}")
    return all_rules()[rule_id]


def kinds_read() -> list[type[Object]]:
    """All that a check reads of a live cluster. GenericObject stands for the kinds that discovery finds."""
    return list(dict.fromkeys([*ALWAYS_READ, *(kind for rule in all_rules().values() for kind in rule.reads)]))


def rules_reading(kind: type[Object]) -> list[str]:
    """First those that read little else, and so lose most without it."""
    return [rule.id for rule in sorted(all_rules().values(), key=lambda rule: len(rule.reads)) if kind in rule.reads]
