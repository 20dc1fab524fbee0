"""Reading and writing the cells of a workbook."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import _frames, _native
from ._errors import InvalidError, warn
from ._options import Limits
from ._table import Table
from ._values import Calendar, Category, Codes, Given, Results, Value, common_category

SHEET_ROWS, SHEET_COLUMNS = 1 << 20, 1 << 14


class Place(NamedTuple):
    """A rectangle of cells. Sheets, rows and columns count from zero."""

    sheet: int
    row: int
    column: int
    rows: int
    columns: int

    def within(self, row: int, column: int, rows: int, columns: int) -> "Place":
        return Place(self.sheet, self.row + row, self.column + column, rows, columns)

    def is_open_ended(self) -> bool:
        """Whether it is whole columns or whole rows."""
        return self.rows == SHEET_ROWS or self.columns == SHEET_COLUMNS


class Sheets:
    """The cells of a native workbook, with Python's values."""

    def __init__(self, native: _native.Workbook) -> None:
        self._native, self.calendar = native, Calendar(native.is_1904())

    def locate(self, reference: str) -> tuple[Place, tuple[int, ...]]:
        """The cells that have a reference's values, and the shape of those: no axis for a cell, and one for a line."""
        whole, used = Place(*self._native.address(reference)), self._native.used(reference)
        cells = Place(*used) if used else whole._replace(rows=0)
        if not whole.is_open_ended():
            return cells, tuple(size for size in (cells.rows, cells.columns) if size > 1)
        return cells, (cells.rows * cells.columns,) if 1 in (whole.rows, whole.columns) else cells[3:]

    def labels(self, references: Iterable[str]) -> list[str]:
        """The same cells as text, for those that have any."""
        return [self._native.label(cells) for cells, _ in map(self.locate, references) if cells.rows]

    def categories(self, cells: Place, shape: tuple[int, ...]) -> Codes:
        return (self._native.categories(cells) if cells.rows else np.zeros(0, np.uint8)).reshape(shape)

    def read(self, reference: str) -> Any:
        cells, shape = self.locate(reference)
        if shape:
            return self._array(cells, shape)
        return self.calendar.scalar(Results(*self._native.read(cells)).objects()[0], self._native.categories(cells)[0])

    def _array(self, cells: Place, shape: tuple[int, ...]) -> Any:
        if cells.rows == 0:
            return np.empty(shape)
        return Results(*self._native.read(cells)).shaped(shape).array(self.calendar, self.categories(cells, shape))

    def _table_named(self, reference: str) -> tuple[list[str], Place | None] | None:
        named = (table for table in self._native.tables() if table[0].casefold() == reference.casefold())
        return next(((headings, data and Place(*data)) for _, headings, data in named), None)

    def read_table(self, reference: str) -> Table:
        if table := self._table_named(reference):
            headings, data = table[0], table[1] or Place(0, 0, 0, 0, 0)
        else:
            cells, _ = self.locate(reference)
            top = list(Results(*self._native.read(cells._replace(rows=1))).objects()) if cells.rows else []
            headings = [f"{own:.15g}" if isinstance(own, float) else "" if own is None else str(own) for own in top]
            data = cells.within(1, 0, cells.rows - 1, cells.columns)
        if len(set(headings)) < len(headings):
            raise InvalidError(f"the first row of `{reference}` must give each column a heading of its own")
        columns = (self._array(data.within(0, place, data.rows, 1), (data.rows,)) for place in range(len(headings)))
        return Table(dict(zip(headings, columns, strict=True)), 1)

    def write(self, reference: str, value: object) -> None:
        if isinstance(value, str) and value.startswith("="):
            self._native.write_formula(reference, value)
        elif _frames.is_frame(value := _frames.imported(value)):
            self._write_frame(
                reference, {name: self.calendar.array(own) for name, own in _frames.columns_of(value).items()}
            )
        else:
            given, target = self.calendar.array(_frames.array_of(value)), self._target(reference)
            cells = target if given.values.ndim == 0 else _fitted(reference, target, given.values.shape)
            self._write(cells, given)
            self._clear_beyond(cells, target)

    def _clear_beyond(self, written: Place, target: Place) -> None:
        """Values for whole columns or rows replace all that those held."""
        if target.is_open_ended() and (used := self._native.used(self._native.label(target))):
            rows, columns = used[3:]
            below = target.within(written.rows, 0, rows - written.rows, columns)
            for rest in below, target.within(0, written.columns, rows, columns - written.columns):
                if rest.rows > 0 and rest.columns > 0:
                    self._native.write(rest, [None])

    def _target(self, reference: str) -> Place:
        whole = Place(*self._native.address(reference))
        return whole if whole.is_open_ended() else self.locate(reference)[0]

    def _write(self, cells: Place, given: Given) -> None:
        if given.values.size:
            self._native.write(cells, given.column())
            self._format(cells, given)

    def _format(self, cells: Place, given: Given) -> None:
        """A date in a cell without a number format gets one, as it does when it is typed."""
        if not given.categories.any():
            return
        if given.categories.ndim == 0:
            self._native.format_as(cells, int(given.categories))
            return
        for column, codes in enumerate(given.categories.reshape(cells.rows, cells.columns).T):
            if common := common_category(codes):
                codes = np.where(codes == Category.NUMBER, codes, common)
            starts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist()]
            for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
                if codes[start] != Category.NUMBER:
                    self._native.format_as(cells.within(start, column, end - start, 1), int(codes[start]))

    def _write_frame(self, reference: str, columns: dict[str, Given]) -> None:
        shapes = {given.values.shape for given in columns.values()}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
            raise InvalidError(
                "a frame needs at least one column, and all its columns must have one axis and one length"
            )
        if self._table_named(reference):
            for warning in self._native.load_columns(
                reference, [(name, own.column()) for name, own in columns.items()]
            ):
                warn(warning)
            headings, data = self._table_named(reference) or ([], None)
            by_heading = {name.casefold(): given for name, given in columns.items()}
            for place, heading in enumerate(headings):
                if data and shape[0] and (given := by_heading.get(heading.casefold())):
                    self._format(data.within(0, place, data.rows, 1), given)
            return
        target = self._target(reference)
        has_headings = target[3:] != (shape[0], len(columns)) or target[3:] == (1, 1)
        cells = _fitted(reference, target, (shape[0] + has_headings, len(columns)))
        # A frame is written a column at a time, and one that is refused must leave no part behind. So its texts are
        # tried in an empty workbook, and clearing all its cells at once fails if they would cut an array formula.
        trial = _native.Workbook(None, None, Limits())
        for texts in [list[Value](columns), *(own.column() for own in columns.values() if own.values.dtype == object)]:
            if len(texts):
                trial.write((0, 0, 0, len(texts), 1), texts)
        self._native.write(cells, [None])
        self._clear_beyond(cells, target)
        if has_headings:
            self._native.write(cells._replace(rows=1), list(columns))
        for place, given in enumerate(columns.values()):
            self._write(cells.within(has_headings, place, shape[0], 1), given)


def _fitted(reference: str, cells: Place, shape: tuple[int, ...]) -> Place:
    """Where an array goes: from one cell on, or into a range of its own size."""
    is_across = cells.rows == 1 and cells.columns > 1
    size = shape if len(shape) != 1 else (1, shape[0]) if is_across else (shape[0], 1)
    ends = zip(cells[3:], size, (SHEET_ROWS, SHEET_COLUMNS), strict=False)
    if len(size) != 2 or not (cells[3:] == (1, 1) or all(room in (wanted, whole) for room, wanted, whole in ends)):
        raise InvalidError(
            f"`{reference}` is {cells.rows} by {cells.columns} cells, and the values have the shape {shape}"
        )
    return cells.within(0, 0, *size)
