"""What the work comes to. The fields are the keys of the command's JSON, which the manual describes."""

from dataclasses import dataclass, field
from typing import Literal

from ._errors import CellError, warn
from ._options import Backend, Precision
from ._records import Record, Records
from ._values import Value


@dataclass(frozen=True)
class Device(Record):
    """An OpenCL device, as its driver describes it. Sizes are in bytes."""

    index: int
    name: str
    platform: str
    vendor: str
    version: str
    driver_version: str
    kind: str
    fp64: bool
    memory: int
    max_allocation: int
    compute_units: int


@dataclass(frozen=True)
class DeviceUse(Device):
    """A device, and the precision that it calculated in."""

    precision: Precision


@dataclass(frozen=True)
class Devices(Record):
    """The devices of this machine, why there is none if there is none, and those that were left out."""

    devices: Records[Device]
    absence: str | None
    skipped: tuple[str, ...]


@dataclass(frozen=True)
class Function(Record):
    """A built-in worksheet function."""

    name: str
    min_arguments: int
    max_arguments: int
    backends: tuple[Backend, ...]


@dataclass(frozen=True)
class Cells(Record):
    """How many cells each back end calculated."""

    opencl: int
    cpu: int
    reference: int


@dataclass(frozen=True)
class Timings(Record):
    """Seconds. The last four are the device's, and lie within `calculate`."""

    plan: float
    calculate: float
    start_up: float
    build: float
    transfer: float
    kernel: float


@dataclass(frozen=True)
class NotCalculated(Record):
    """Formula cells that kept the values which their file gave them."""

    cells: str
    count: int
    reason: str


@dataclass(frozen=True)
class Uncompiled(Record):
    """Cells at which a compiled model needed the interpreter."""

    cells: str | None
    reason: str
    scenarios: int
    share_of_time: float
    whole_scenario: bool


@dataclass(frozen=True)
class Report(Record):
    """What one calculation did."""

    formulas: int
    groups: int
    cells: Cells
    seed: int | None
    device: DeviceUse | None
    timings: Timings
    not_calculated: Records[NotCalculated]
    uncompiled: Records[Uncompiled]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def _warn(self) -> "Report":
        for warning in self.warnings:
            warn(warning)
        if kept := self.not_calculated:
            count = sum(cells.count for cells in kept)
            warn(f"formulas could not be calculated in {count:,} cells, such as {kept[0].cells}: {kept[0].reason}")
        return self


@dataclass(frozen=True)
class ErrorCells(Record):
    """Formula cells that hold the same error value, and the cell in which it began."""

    cells: str
    count: int
    error: CellError
    cause: str
    reason: str | None


@dataclass(frozen=True)
class Misspelling(Record):
    """A formula that its file spells in a way which Excel would not read."""

    cell: str
    spelling: str


@dataclass(frozen=True)
class Difference(Record):
    """A cell whose stored value, or whose value on a fast back end, is not what it should be."""

    cell: str
    found: Value
    expected: Value


@dataclass(frozen=True)
class Verification(Record):
    """A calculation, compared with the stored values or with the reference back end."""

    backend: Backend
    compared: int
    differences: Records[Difference]
    report: Report = field(repr=False)


@dataclass(frozen=True)
class GroupPlan(Record):
    """How one group of like formulas is calculated."""

    cells: str
    count: int
    formula: str
    ranges: tuple[str, ...]
    backend: Backend
    reason: str
    kernel: str | None = field(repr=False)


@dataclass(frozen=True)
class Listing(Record):
    """A model at each stage of the compiler, as text whose form may change."""

    lowered: str
    optimised: str
    kernel: str | None


@dataclass(frozen=True)
class Effect(Record):
    """What a cell becomes when an input is lowered by `change`, and when it is raised."""

    change: str
    down: Value
    up: Value
    size: float


@dataclass(frozen=True)
class LabelledCells(Record):
    """An input or an output, with the words that stand beside it and the value of its first cell."""

    cells: str
    count: int
    label: str | None
    name: str | None
    value: Value
    effect: Effect | None


@dataclass(frozen=True)
class Oddity(Record):
    """Something that may be a mistake."""

    cells: str
    kind: Literal["overtyped", "unlike_neighbours", "short_range", "unread_input"]
    label: str | None
    message: str


@dataclass(frozen=True)
class Inspection(Record):
    """A model's inputs, outputs and oddities."""

    inputs: Records[LabelledCells]
    outputs: Records[LabelledCells]
    oddities: Records[Oddity]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class SolvedCell(Record):
    """A cell's value at the start, and in the solution."""

    cell: str
    label: str | None
    before: Value
    value: Value


@dataclass(frozen=True)
class Constraint(Record):
    """The two sides of a constraint in a solution."""

    constraint: str
    left: float | None
    right: float | None
    met: bool
    binding: bool


@dataclass(frozen=True)
class Solution(Record):
    """What a goal seek or an optimisation found. Its values come from a plain recalculation."""

    verdict: Literal["reached", "optimal", "locally optimal", "best found", "infeasible", "unbounded"]
    method: str
    reason: str | None
    evaluations: int
    objective: SolvedCell | None
    variables: Records[SolvedCell]
    constraints: Records[Constraint]
    report: Report = field(repr=False)

    @property
    def found(self) -> bool:
        """Whether the workbook now holds it. Otherwise the values are those of the point that came nearest."""
        return self.verdict not in ("infeasible", "unbounded")


@dataclass(frozen=True)
class Bin(Record):
    """One bar of a histogram."""

    lower: float = field(metadata={"key": "from"})
    upper: float = field(metadata={"key": "to"})
    count: int


@dataclass(frozen=True)
class Swing(Record):
    """An input at its 5th and its 95th percentile, and the output at each while the other inputs stay."""

    inputs: tuple[float, ...]
    outputs: tuple[float | None, ...]


@dataclass(frozen=True)
class Sensitivity(Record):
    """How an output moves with one input."""

    input: str
    correlation: float
    slope: float
    rank_correlation: float | None
    change_in_mean: tuple[float, ...] | None
    tornado: Swing | None


@dataclass(frozen=True)
class Extreme(Record):
    """The scenario in which an output was lowest or highest, with the value of each input."""

    scenario: int
    value: float
    inputs: tuple[Value, ...]


@dataclass(frozen=True)
class Statistics(Record):
    """One output over all the scenarios. The keys of `percentiles` and its kin are from 0 to 100."""

    name: str
    label: str | None
    numbers: int
    errors: int
    error_values: dict[CellError, int]
    texts: int
    true: int
    false: int
    blanks: int
    not_calculated: int
    base_case: float | None
    sum: float | None
    mean: float | None
    chance: float | None
    standard_error: float | None
    standard_deviation: float | None
    min: float | None
    max: float | None
    percentiles: dict[float, float | None]
    exact: bool
    sensitivity: Records[Sensitivity]
    lowest: Extreme | None
    highest: Extreme | None
    percentile_errors: dict[float, float | None] = field(repr=False)
    means_below: dict[float, float | None] = field(repr=False)
    means_above: dict[float, float | None] = field(repr=False)
    histogram: Records[Bin] = field(repr=False)


@dataclass(frozen=True)
class Group(Record):
    """The scenarios that have one value, or one combination of values, in the columns of `by`."""

    key: tuple[Value, ...]
    scenarios: int
    outputs: Records[Statistics]

    @property
    def statistics(self) -> dict[str, Statistics]:
        """The outputs by their names."""
        return {output.name: output for output in self.outputs}
