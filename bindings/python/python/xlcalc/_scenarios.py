"""The scenarios of a sweep, as the native module takes them."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from . import _frames
from ._errors import InvalidError
from ._problem import Changing, Term, changes, goal, listed, spelled
from ._values import Calendar, Category, Column


class ScenarioOptions(TypedDict, total=False):
    """The keywords of `Workbook.sweep` that say which scenarios there are."""

    vary: Mapping[str, Any]
    scenarios: Any
    n: float | None
    correlate: Mapping[tuple[str, ...], Term]
    sampling: Literal["random", "lhs", "sobol"]
    until: Term | None
    first: int
    strata: int | None
    simulation: int | None
    map: Mapping[str, str]
    keep: str | Iterable[str]
    by: str | Iterable[str]
    table: str | None
    decimal: Literal["point", "comma"] | None
    dates: Literal["dmy", "mdy"] | None
    target: Mapping[str, Term] | None
    change: Changing


@dataclass(frozen=True)
class Definition:
    file: str | None
    columns: list[tuple[str, Column]]
    vary: list[tuple[str, str | Column]]
    correlate: list[tuple[list[str], str]]
    map: list[tuple[str, str]]
    keep: list[str]
    by: list[str]
    seek: list[str] | None
    table: str | None
    decimal: str | None
    dates: str | None
    until: tuple[float, bool] | None
    sampling: str
    strata: int | None
    simulation: int | None
    count: int | None
    first: int
    categories: dict[str, Category]
    """Those of the columns and lists that were given as dates or times."""

    @classmethod
    def of(cls, given: ScenarioOptions, calendar: Calendar) -> "Definition":
        source, categories = _frames.imported(given.get("scenarios")), {}
        is_file = isinstance(source, str | os.PathLike)
        if not (source is None or is_file or _frames.is_frame(source)):
            raise TypeError(f"scenarios must be a path or a data frame, and not of type {type(source).__name__}")

        def column(name: str, values: object) -> Column:
            converted = calendar.array(_frames.array_of(values))
            if converted.values.ndim > 1:
                raise InvalidError(f"the values of `{name}` must have one axis, and not {converted.values.ndim}")
            categories[name] = converted.category()
            return converted.column()

        frame = {} if source is None or is_file else _frames.columns_of(source)
        target, changed = goal(given.get("target")), changes(given.get("change", ()))
        if len(changed) != (target is not None):
            raise InvalidError("a goal seek in each scenario needs a target, and one cell to change")
        return cls(
            file=os.fspath(source) if isinstance(source, str | os.PathLike) else None,
            columns=[(name, column(name, values)) for name, values in frame.items()],
            vary=[
                (name, own if isinstance(own, str) else column(name, own))
                for name, own in given.get("vary", {}).items()
            ],
            correlate=[(listed(inputs), spelled(rho)) for inputs, rho in given.get("correlate", {}).items()],
            map=list(given.get("map", {}).items()),
            keep=listed(given.get("keep", ())),
            by=listed(given.get("by", ())),
            seek=[*target, *changed[0]] if target else None,
            table=given.get("table"),
            decimal=given.get("decimal"),
            dates=given.get("dates"),
            until=_margin(given.get("until")),
            sampling=given.get("sampling", "random"),
            strata=given.get("strata"),
            simulation=given.get("simulation"),
            count=_count(given.get("n")),
            first=given.get("first", 0),
            categories=categories,
        )


def _count(count: float | None) -> int | None:
    if count is not None and not (1 <= count < 2**63 and count == int(count)):
        raise InvalidError(f"n must be a whole number of at least 1, and not {count}")
    return None if count is None else int(count)


def _margin(margin: Term | None) -> tuple[float, bool] | None:
    if margin is None:
        return None
    is_relative = isinstance(margin, str) and margin.endswith("%")
    size = float(margin.removesuffix("%") if isinstance(margin, str) else margin)
    if not 0 < size < math.inf:
        raise InvalidError("until must be a positive number, or a percentage of the mean such as '1%'")
    return size / 100 if is_relative else size, is_relative


@dataclass(frozen=True)
class Wanted:
    """What a sweep is to give."""

    outputs: list[str]
    percentiles: list[float] | None
    tornado: bool
    command: str
    """What a saved report gives as the way to repeat the run."""
