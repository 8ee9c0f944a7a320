"""What can be wrong with a policy whose keys and types are right."""

from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct

from podwright.model.objects.selectors import LabelSelector
from podwright.model.words import closest


class PolicyProblem(Struct, frozen=True):
    path: str
    """Keys and list positions, joined by dots."""
    cause: str
    tolerated: bool = False
    """Whether the Kubernetes descheduler starts with it all the same."""


def hint(word: str, known: Collection[str]) -> str:
    by_case = {name.lower(): name for name in known}
    close = closest(word.lower(), by_case, cutoff=0.6)
    return f"did you mean {by_case[close]}?" if close else f"expected one of {', '.join(known)}"


def outside(
    path: str, words: Iterable[str], known: Collection[str], *, tolerated: bool = False
) -> Iterator[PolicyProblem]:
    for word in words:
        if word not in known:
            yield PolicyProblem(path, f"unknown value {word}; {hint(word, known)}", tolerated)


def unparsable(path: str, text: str, parse: Callable[[str], object]) -> Iterator[PolicyProblem]:
    try:
        parse(text)
    except ValueError as error:
        yield PolicyProblem(path, str(error))


def selector_problems(path: str, selector: LabelSelector | None) -> Iterator[PolicyProblem]:
    for index, requirement in enumerate(selector.match_expressions if selector else ()):
        place, operator = f"{path}.matchExpressions.{index}", requirement.operator
        if operator in ("Gt", "Lt"):
            yield PolicyProblem(place, f"a label selector has no operator {operator}")
        elif (operator in ("In", "NotIn")) != bool(requirement.values):
            yield PolicyProblem(place, f"{operator} {'takes no' if requirement.values else 'needs'} values")
