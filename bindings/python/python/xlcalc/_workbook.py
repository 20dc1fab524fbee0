"""A workbook."""

import atexit
import contextlib
import copy
import dataclasses
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias, cast

from . import _native, _sweep
from ._cells import Sheets
from ._errors import CellReferenceError, InvalidError, XlcalcError, warn
from ._functions import FunctionKind, adapted
from ._model import Model
from ._options import Limits, Options, Settings, fixed
from ._problem import Changing, Problem, Term, changes, goal, listed
from ._progress import Progress
from ._records import Records, parse
from ._reports import ErrorCells, GroupPlan, Inspection, Listing, Misspelling, Report, Solution, Verification
from ._run import Run
from ._scenarios import Definition, ScenarioOptions, Wanted
from ._table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

StrPath: TypeAlias = str | os.PathLike[str]

atexit.register(_native.shut_down)


class SweepOptions(Options, ScenarioOptions, total=False):
    """The keywords of `Workbook.sweep` that say which scenarios there are, and how to calculate them."""


@dataclasses.dataclass(frozen=True)
class Setup:
    """What a workbook has that its file does not."""

    password: str | None = dataclasses.field(default=None, repr=False)
    limits: Limits = dataclasses.field(default_factory=Limits)
    locale: str | None = None
    iterate: bool = False
    functions: tuple[tuple[str, Callable[..., Any], FunctionKind], ...] = ()


@dataclasses.dataclass(frozen=True)
class Frozen:
    """A workbook as plain data, which a call opens again.

    Pickles name this class, `Setup`, `Limits` and `Workbook._compiled`, so later releases must keep those.
    """

    contents: bytes
    setup: Setup
    is_edited: bool

    def __call__(self) -> "Workbook":
        book = Workbook.__new__(Workbook)
        book._open(self.contents, self.setup)
        book._is_edited = self.is_edited
        return book


def open(
    file: StrPath | bytes | IO[bytes],
    *,
    password: str | None = None,
    locale: str | None = None,
    iterate: bool = False,
    limits: Limits | None = None,
) -> "Workbook":
    """Reads an xlsx, xlsm, xls, xlsb or ods workbook. Until it is calculated, it has the values that the file stores.

    Args:
        file: A path, the contents of a file, or a file that is open for reading bytes.
        password: That of an encrypted workbook, with which it is also saved.
        locale: The author's, such as `de-DE`, for formulas that turn text into numbers and dates or back.
        iterate: Iterate circular references, although the file does not ask for it.
        limits: Other bounds on what the file may ask for.
    """
    contents = (
        Path(file) if isinstance(file, str | os.PathLike) else bytes(file.read() if hasattr(file, "read") else file)
    )
    book = Workbook.__new__(Workbook)
    book._open(contents, Setup(password, limits or Limits(), locale, iterate))
    return book


class Workbook:
    """A workbook to edit, calculate, read and save. `xlcalc.open` reads one, and `Workbook()` starts empty.

    Cells are named as in a formula: `B2` (on the first sheet), `Data!A2:A9`, a defined name, or `Sales[Price]`.
    Reading or saving after an edit calculates first, with the options of the last calculation.

    Attributes:
        path: The file that it was read from, if any.
    """

    def __init__(self, *, locale: str | None = None, iterate: bool = False) -> None:
        self._open(None, Setup(locale=locale, iterate=iterate))

    def _open(self, file: Path | bytes | None, setup: Setup) -> None:
        self.path = file.absolute() if isinstance(file, Path) else None
        self._native = _native.Workbook(file, setup.password, setup.limits)
        self._sheets, self._setup = Sheets(self._native), dataclasses.replace(setup, functions=())
        self._options: Options = {}
        self._bodies: tuple[Callable[..., Any], ...] = ()
        if setup.locale is not None:
            self._native.set_locale(setup.locale)
        if setup.iterate:
            self._native.iterate_cycles()
        for name, function, kind in setup.functions:
            self.add_function(name, function, kind=kind)
        self._is_edited = False

    def __repr__(self) -> str:
        return f"<xlcalc.Workbook {self.path.name + ' ' if self.path else ''}with sheets {', '.join(self.sheet_names)}>"

    def _frozen(self) -> Frozen:
        return Frozen(self._native.to_bytes(), self._setup, self._is_edited)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._frozen(), ()

    def copy(self) -> "Workbook":
        """A copy that later edits to either do not reach."""
        twin = Workbook.__new__(Workbook)
        twin.__dict__.update(self.__dict__, _native=self._native.copy(), _options=copy.copy(self._options))
        twin._sheets = Sheets(twin._native)
        return twin

    __copy__ = copy

    def _settle(self) -> None:
        if self._is_edited:
            self.calculate(**self._options)

    # Reading.

    @property
    def sheet_names(self) -> list[str]:
        """In the order of their tabs."""
        return self._native.sheet_names()

    @property
    def names(self) -> dict[str, str]:
        """Its defined names, with what each stands for."""
        return dict(self._native.names())

    @property
    def tables(self) -> dict[str, list[str]]:
        """Its tables, with the headings of each."""
        return {name: headings for name, headings, _ in self._native.tables()}

    def __getitem__(self, reference: str) -> Any:
        """The value of a cell, or an array for a range: of one axis for a row or a column, and otherwise of two.

        A cell gives a float, a bool, a str, a `CellError`, or `None` if it is blank. In a date or time format, a number
        gives a `date`, `datetime`, `time` or `timedelta`. An array has floats with NaN for blanks, `datetime64`,
        `timedelta64` or booleans if all its values allow that, and otherwise objects.
        """
        self._settle()
        return self._sheets.read(reference)

    def __contains__(self, reference: str) -> bool:
        try:
            self._native.address(reference)
        except CellReferenceError:
            return False
        return True

    # Without this, Python would iterate by asking for the items 0, 1 and so on.
    __iter__ = None

    def table(self, reference: str) -> Table:
        """The columns of a table, or those of a range whose first row has their headings."""
        self._settle()
        return self._sheets.read_table(reference)

    def formula(self, reference: str) -> str | None:
        """The formula of a cell, with its `=`. `None` for a constant."""
        return self._native.formula(reference)

    def error_cells(self) -> Sequence[ErrorCells]:
        """The formula cells that hold error values. Those in which an error begins come first."""
        self._settle()
        return parse(Records[ErrorCells], self._native.error_cells())

    def misspellings(self) -> Sequence[Misspelling]:
        """The formulas that the file spells in a way which Excel does not read, as scripts often write them."""
        return parse(Records[Misspelling], self._native.misspellings())

    # Editing.

    def __setitem__(self, reference: str, value: Any) -> None:
        """Puts a value, a formula, an array or a data frame in cells.

        One value fills the range. A str that begins with `=` is a formula, filled from the first cell; texts in an
        array or a frame never are. An array fits a range, or goes down and right from one cell. A frame replaces the
        rows of a table, or goes from one cell on with its headings. `None`, NaN and other missing values are blanks.
        """
        self._is_edited = True
        self._sheets.write(reference, value)

    def enter(self, reference: str, text: str) -> None:
        """Does what typing `text` into the cells would: `5%` and `2024-06-15` are numbers, and `'=A1` is text."""
        self._native.enter(reference, text)
        self._is_edited = True

    def load(
        self,
        reference: str,
        path: StrPath,
        *,
        decimal: Literal["point", "comma"] | None = None,
        dates: Literal["dmy", "mdy"] | None = None,
    ) -> None:
        """Replaces a table's rows with those of a CSV file, or fills cells from the first of `reference` on.

        `decimal` and `dates` say how the file writes numbers and dates, if its own do not tell.
        """
        warnings = self._native.load(reference, Path(path), decimal, dates)
        self._is_edited = True
        for warning in warnings:
            warn(warning)

    def add_sheet(self, name: str) -> None:
        """Adds an empty sheet after the others."""
        self._native.add_sheet(name)
        self._is_edited = True

    def define_name(self, name: str, formula: str) -> None:
        """Defines a name for the whole workbook, or redefines it: `define_name("rate", "=Inputs!$B$2")`."""
        self._native.define_name(name, formula)
        self._is_edited = True

    def add_function(self, name: str, function: Callable[..., Any], *, kind: FunctionKind = "cell") -> None:
        """Lets formulas call a Python function, which must give the same result whenever it gets the same arguments.

        An exception ends the calculation, and is raised from it unchanged. An error value among the arguments is the
        result, without a call. A date arrives as its serial number.

        Args:
            name: What formulas call it. It replaces an earlier function of that name, but never a built-in one.
            function: It may be called from any thread.
            kind: With `cell`, it takes a value for each argument, and gives one. With `batched`, it takes an array for
                each argument, with a row for each of many calls, and gives an array. With `aggregate`, it takes one
                array of all its arguments' values without the blanks, as SUM does, and gives one value.
        """
        if not callable(function):
            raise TypeError("function must be callable")
        body = adapted(function, kind, self._sheets.calendar)
        # The collector cannot see into the native module, so a function that refers to its workbook would leak both.
        self._native.add_function(name, kind, weakref.proxy(body))
        self._bodies = (*self._bodies, body)
        self._setup = dataclasses.replace(self._setup, functions=(*self._setup.functions, (name, function, kind)))
        self._is_edited = True

    # Saving.

    def save(self, path: StrPath | None = None, *, decrypt: bool = False) -> None:
        """Saves it as xlsx, by default in place. Whatever happens, the file holds its old contents or the new ones.

        The file that it was read from is not replaced if something else has changed it since. With `decrypt`, this and
        later saves are without a password.
        """
        target, is_converted = self.path if path is None else Path(path), self._native.is_converted()
        if target is None or (path is None and is_converted):
            raise InvalidError("this workbook was not read from an xlsx file, so it needs a path to be saved in")
        _native.check_name(self.path or Path("the workbook"), target, is_converted)
        self._settle()
        if decrypt:
            self._native.remove_password()
            self._setup = dataclasses.replace(self._setup, password=None)
        self._native.save(target)
        for note in self._native.conversion_notes():
            warn(note)

    def to_bytes(self) -> bytes:
        """The contents of the file that `save` would write."""
        self._settle()
        return self._native.to_bytes()

    def export(self, reference: str, path: StrPath) -> None:
        """Saves the values of a sheet, a table or a range as CSV, with ISO dates."""
        self._settle()
        self._native.export(reference, Path(path))

    # Calculating.

    @contextlib.contextmanager
    def _calculating(self, options: Options) -> Iterator[tuple[Settings, Progress]]:
        """After Ctrl-C or a function's exception, reading a cell gives what was left there, and raises nothing."""
        settings, before = Settings.of(options), (self._options, self._is_edited)
        self._options, self._is_edited = options, False
        try:
            with Progress(settings.progress, "cells") as progress:
                yield settings, progress
        except XlcalcError:
            self._options, self._is_edited = before
            raise

    def calculate(self, **options: "Unpack[Options]") -> Report:
        """Calculates every formula the first time, and later those that an edit has reached.

        A formula that cannot be calculated keeps its stored value, with a `CalculationWarning`.
        """
        with self._calculating(options) as (settings, progress):
            return parse(Report, self._native.calculate(settings, progress))._warn()

    def check(self, *, tolerance: float = 1e-9, **options: "Unpack[Options]") -> Verification:
        """Calculates, and lists the cells that were off by more than `tolerance`, relative or absolute."""
        with self._calculating(options) as (settings, progress):
            found = parse(Verification, self._native.check(tolerance, settings, progress))
        found.report._warn()
        return found

    def verify(self, *, tolerance: float = 1e-9, **options: "Unpack[Options]") -> Verification:
        """Calculates a copy on one back end and a copy on `reference`, and lists the cells that differ."""
        settings = Settings.of(options)
        with Progress(settings.progress, "cells") as progress:
            found = parse(Verification, self._native.verify(tolerance, settings, progress))
        found.report._warn()
        return found

    def simulate(
        self, n: float, *, sampling: Literal["random", "lhs", "sobol"] = "random", **options: "Unpack[Options]"
    ) -> Report:
        """Runs the workbook's @RISK distributions `n` times, and calculates it with their statistics."""
        definition = Definition.of({"n": n, "sampling": sampling}, self._sheets.calendar)
        with self._calculating(options) as (settings, progress):
            return parse(Report, self._native.simulate(definition, settings, progress))._warn()

    def explain(self, within: str | None = None, **options: "Unpack[Options]") -> Sequence[GroupPlan]:
        """How each group of formulas is calculated, or only those that touch `within`, in the order of running."""
        return parse(Records[GroupPlan], self._native.explain(within, Settings.of(options)))

    def explain_ir(self, outputs: str | Iterable[str] = (), **options: "Unpack[Options]") -> Listing:
        """The program that calculates `outputs` from all the numbers that they depend on."""
        return parse(Listing, self._native.explain_ir(listed(outputs), Settings.of(options)))

    def inspect(self, cell: str | None = None, **options: "Unpack[Options]") -> Inspection:
        """Its inputs and outputs with their labels, and what may be mistakes. With a `cell`, what moves that."""
        return parse(Inspection, self._native.inspect(cell, Settings.of(options)))

    def solve(
        self,
        *,
        target: Mapping[str, Term] | None = None,
        maximize: str | None = None,
        minimize: str | None = None,
        change: Changing = (),
        subject_to: str | Iterable[str] = (),
        sheet: str | None = None,
        time_limit: float | None = None,
        **options: "Unpack[Options]",
    ) -> Solution:
        """Seeks a goal, optimises, or with no aim runs the Solver model that the workbook holds.

        If a solution is found, the changing cells get it. Otherwise the workbook is not changed, and there is a
        `CalculationWarning`.

        Args:
            target: A cell and the value that it is to have, such as `{"npv": 0}`.
            maximize: A cell, or a formula such as `=B1-B2`.
            minimize: The same.
            change: Cells or ranges, or a mapping from those to their bounds, such as `{"price": (0, None)}`.
            subject_to: Constraints such as `D4:D9<=F4:F9`, `B2:B9=integer`, `=binary` or `=alldifferent`.
            sheet: The one whose Solver model is run, if several have one.
            time_limit: Seconds, after which the search ends with the best point so far. The default is 30.
            options: See `Options`.
        """
        problem = Problem(goal(target), maximize, minimize, sheet, changes(change), listed(subject_to), time_limit)
        solution = parse(Solution, self._native.solve(problem, Settings.of(options)))
        if solution.found:
            self._options, self._is_edited = options, False
        else:
            warn(f"no solution was found: {solution.reason or solution.verdict}")
        solution.report._warn()
        return solution

    def compile(self, inputs: str | Iterable[str], outputs: str | Iterable[str], **options: "Unpack[Options]") -> Model:
        """Compiles `outputs` as a function of `inputs`. Each is a cell, a range or a name."""
        return self._compiled(listed(inputs), listed(outputs), options)

    def _compiled(self, inputs: Sequence[str], outputs: Sequence[str], options: Options) -> Model:
        return Model(self, inputs, outputs, options)

    def sweep(
        self,
        *,
        get: str | Iterable[str] = (),
        percentiles: Iterable[float] | None = None,
        tornado: bool = False,
        rows: bool = False,
        output: StrPath | None = None,
        executor: Any = None,
        parts: int | None = None,
        **options: "Unpack[SweepOptions]",
    ) -> Run:
        """Calculates some outputs for many scenarios, and gives their statistics. The workbook is not changed.

        Args:
            get: Cells, ranges, names or formulas such as `=npv<0`. The default is the cells marked with RiskOutput.
            percentiles: Those to give, from 0 to 100.
            tornado: Also move one input at a time from the base case.
            rows: Also keep each scenario's inputs and outputs, in `Run.rows`.
            output: Save every row as `.csv` or in a new folder `.parquet`, or a report with charts as `.xlsx`.
            executor: A Dask client, or a `concurrent.futures` executor, whose workers run the scenarios.
            parts: How many ranges of scenarios they get. The default is from 32 to 256.
            options: Those of `Options`, and the following.

        Keyword Args:
            vary: For each input, a rule such as `normal(50,5)` or `40..60:5`, or a sequence of values to take in turn.
            scenarios: A data frame, or the path of a CSV file or a workbook, with a column for each input.
            n: How many scenarios. The default is every row or combination, or else 10,000.
            correlate: Rank correlations, such as `{("price", "cost"): 0.6}`. A range gives a matrix.
            sampling: `random`, `lhs` or `sobol`.
            until: Stop once each mean is known within this, such as `"1%"` or 500, at 95% confidence.
            first: Start at this scenario instead of 0.
            strata: The size of the Latin hypercube of which this run is a part.
            simulation: Which of its values RiskSimtable gives, from 1.
            map: For a column of `scenarios`, the cell or range that it feeds.
            keep: Columns, such as an id, to copy to the results.
            by: Columns or inputs, for each of whose values there are statistics.
            table: The sheet, range or table that holds the scenarios, if they are in a workbook.
            decimal: `point` or `comma`, if the file's numbers do not tell.
            dates: `dmy` or `mdy`, if its dates do not tell.
            target: A goal to seek in each scenario, such as `{"npv": 0}`.
            change: The cell that the goal seek changes, or a mapping from it to its bounds.
        """
        own = {name: value for name, value in options.items() if name not in ScenarioOptions.__annotations__}
        settings, outputs = Settings.of(fixed(cast(Options, own))), listed(get)
        percents = None if percentiles is None else list(percentiles)
        command = _sweep.command({**options, "seed": settings.seed, "get": outputs, "percentiles": percents})
        definition, wanted = Definition.of(options, self._sheets.calendar), Wanted(outputs, percents, tornado, command)
        path = None if output is None else Path(output)
        return _sweep.Sweep(self, definition, wanted, settings, rows, path, executor, parts).run()
