"""Goals and optimisation problems, spelled as the native module takes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ._errors import InvalidError

Term: TypeAlias = float | str
"""A number, or a cell or a formula that gives one."""
Bounds: TypeAlias = tuple[Term | None, Term | None] | str | None
"""Two ends, or their spelling in the command, such as `5%..20%`."""
Changing: TypeAlias = str | Iterable[str] | Mapping[str, Bounds]


def listed(references: str | Iterable[str]) -> list[str]:
    return [references] if isinstance(references, str) else list(references)


def spelled(term: Term | None) -> str:
    """Infinite bounds are no bounds, as in SciPy."""
    if term is None or term in (float("inf"), float("-inf")):
        return ""
    return term if isinstance(term, str) else repr(float(term)).removesuffix(".0")


def changes(change: Changing) -> list[tuple[str, str]]:
    if not isinstance(change, Mapping):
        return [(reference, "") for reference in listed(change)]
    return [
        (reference, bounds if isinstance(bounds, str) else "..".join(map(spelled, bounds or ())))
        for reference, bounds in change.items()
    ]


def goal(target: Mapping[str, Term] | None) -> tuple[str, str] | None:
    if target is not None and not (isinstance(target, Mapping) and len(target) == 1):
        raise InvalidError("target must name one cell and its value, like {'npv': 0}")
    return next(((reference, spelled(value)) for reference, value in (target or {}).items()), None)


@dataclass(frozen=True)
class Problem:
    target: tuple[str, str] | None
    maximize: str | None
    minimize: str | None
    sheet: str | None
    change: list[tuple[str, str]]
    subject_to: list[str]
    time_limit: float | None

    def __post_init__(self) -> None:
        if sum(aim is not None for aim in (self.target, self.maximize, self.minimize, self.sheet)) > 1:
            raise InvalidError("give only one of target, maximize, minimize and sheet")
