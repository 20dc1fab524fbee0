"""Running a sweep: whole, or in parts."""

import contextlib
import dataclasses
import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._cluster import Part, Runner, Task, run_parts
from ._errors import InvalidError
from ._options import Settings
from ._parquet import Folder
from ._progress import Progress
from ._run import Run
from ._scenarios import Definition, Wanted
from ._table import table_of
from ._values import Category, Results

if TYPE_CHECKING:
    from ._workbook import Workbook

# An executor gets between so many parts. Few would leave workers idle at the end, and each costs a merge.
FEWEST_PARTS, MOST_PARTS = 32, 256
SCENARIOS_IN_A_PART = 1 << 20
# A part whose rows are kept has at most so many values.
VALUES_IN_A_PART = 1 << 24
# The types of a Parquet file's columns are those of so many scenarios.
SAMPLE = 256


@dataclasses.dataclass
class Sweep:
    """One call of `Workbook.sweep`."""

    book: "Workbook"
    definition: Definition
    wanted: Wanted
    settings: Settings
    keeps_rows: bool
    output: Path | None
    executor: Any
    parts: int | None

    def run(self) -> Run:
        suffix = self.output.suffix.lower() if self.output else None
        if self.keeps_rows and suffix not in (None, ".parquet"):
            raise InvalidError("rows=True cannot go with a CSV file or a report")
        if self.executor is not None and suffix not in (None, ".parquet", ".xlsx"):
            raise InvalidError("with an executor, output must end in .parquet or .xlsx")
        # The client only merges, which is no reason to start a device, or to need one.
        on_cpu = dataclasses.replace(self.settings, backend="cpu", device=None, require_device=False)
        native = _native.Sweep(
            self.book._native, self.definition, self.wanted, self.settings if self.executor is None else on_cpu
        )
        with Progress(self.settings.progress, "scenarios") as progress:
            if self.executor is not None or suffix == ".parquet":
                outcome, columns = self._in_parts(native, progress, suffix == ".parquet")
            elif self.output:
                outcome, columns = native.save(self.output, progress), []
            else:
                outcome, given = native.run(self.keeps_rows, progress)
                columns = [Results(*column) for column in given]
        rows = None
        if self.keeps_rows:
            named = {
                name: (own, category) for (name, category), own in zip(self._columns(native), columns, strict=True)
            }
            rows = table_of(named, 1, self.book._sheets.calendar)
        return Run._parse(outcome, native.inputs, self.definition.by, rows)

    def _columns(self, native: _native.Sweep) -> list[tuple[str, Category]]:
        """Each input and output, with what its number format or its own values say that it is."""
        definition, columns = self.definition, []
        for name in native.inputs + native.outputs:
            category = definition.categories.get(name, Category.NUMBER)
            if category == Category.NUMBER and name not in definition.keep + definition.by:
                # A formula has no format, and a column's heading need not be a reference.
                with contextlib.suppress(InvalidError):
                    cells = self.book._sheets.locate(dict(definition.map).get(name, name))[0]
                    category = Category(self.book._native.categories(cells._replace(rows=1, columns=1))[0])
            columns.append((name, category))
        return columns

    def _in_parts(self, native: _native.Sweep, progress: Progress, is_parquet: bool) -> tuple[str, list[Results]]:
        if native.count is None or self.definition.until is not None:
            raise InvalidError("an executor or a Parquet folder needs a number of scenarios that is known in advance")
        folder = None
        if self.output and is_parquet:
            sample = [Results(*column) for column in native.run_part(0, SAMPLE, True)[1]]
            calendar = self.book._sheets.calendar
            folder = Folder.make(self.output, self._columns(native), sample, self.definition.first, calendar)
        ranges = self._ranges(native.count, len(native.inputs + native.outputs) * (self.keeps_rows or is_parquet))
        if self.executor is None:
            ending = ((own, Runner(native, self.book, self.keeps_rows, folder).run(own)) for own in ranges)
        else:
            contents = None if self.definition.file is None else Path(self.definition.file).read_bytes()
            task = Task(
                self.book._frozen(), self.definition, contents, self.wanted, self.settings, self.keeps_rows, folder
            )
            ending = (ended for ended in run_parts(self.executor, task, ranges))
        ended: dict[range, Part] = {}
        with contextlib.closing(ending):
            for scenarios, part in ending:
                ended[scenarios] = part
                progress(sum(map(len, ended)), native.count)
        if folder:
            folder.tidy()
        parts = [ended[own] for own in ranges]
        outcome = native.conclude([part.statistics for part in parts], None if is_parquet else self.output)
        return outcome, [Results.joined(list(column)) for column in zip(*(part.columns for part in parts), strict=True)]

    def _ranges(self, count: int, values_in_a_row: int) -> list[range]:
        """They do not depend on the workers, so neither do the statistics."""
        wanted = 1 if self.executor is None else min(max(FEWEST_PARTS, count // SCENARIOS_IN_A_PART), MOST_PARTS)
        parts = max(min(self.parts or max(wanted, -(-count * values_in_a_row // VALUES_IN_A_PART)), count), 1)
        return [range(*ends) for ends in itertools.pairwise(count * part // parts for part in range(parts + 1))]


def command(keywords: dict[str, Any]) -> str:
    """The call that repeats a run. Data that was in memory is left out."""

    def shown(value: object) -> str:
        text = repr(os.fspath(value) if isinstance(value, os.PathLike) else value)
        return text if len(text) <= 2000 and "\n" not in text else "..."

    return f"book.sweep({', '.join(f'{name}={shown(value)}' for name, value in keywords.items() if value is not None)})"
