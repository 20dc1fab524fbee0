"""Named columns of results."""

from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _display
from ._errors import CellError, warn
from ._values import Calendar, Codes, Kind, Results


class Table:
    """NumPy arrays by their names, as in a dict. For one scenario they are plain values.

    Polars and PyArrow take it through the Arrow C stream interface, with blanks and error values as nulls. There the
    cells of a range are the columns `name[0]`, `name[1]` and so on, and a column of mixed types is text.

    Attributes:
        errors: For each column that has error values, an array with its `CellError`s, and `None` elsewhere.
    """

    __slots__ = ("_axes", "_columns", "errors")

    def __init__(
        self, columns: dict[str, Any], axes: int, errors: dict[str, NDArray[np.object_]] | None = None
    ) -> None:
        """The first `axes` of each column count rows, and any others the cells of a range."""
        self._columns, self._axes, self.errors = columns, axes, errors or {}

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    # It is no Mapping, because Polars and pandas would then read it without its nulls, or as a list of names.
    __iter__ = None

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def keys(self) -> KeysView[str]:
        """The names of the columns."""
        return self._columns.keys()

    def values(self) -> ValuesView[Any]:
        """The columns."""
        return self._columns.values()

    def items(self) -> ItemsView[str, Any]:
        """Each name with its column."""
        return self._columns.items()

    def _with_errors(self) -> dict[str, Any]:
        """The columns as they go back into cells, where a NaN would be a blank."""
        failed = {
            name: np.where(errors.astype(bool), errors, np.asarray(self[name], dtype=object))
            for name, errors in self.errors.items()
        }
        return self._columns | failed

    def _flat(self, rows: int | None = None, with_errors: bool = False) -> dict[str, NDArray[Any]]:
        """A column of one axis for each cell."""
        flat: dict[str, NDArray[Any]] = {}
        for name, column in self._columns.items():
            array = np.asarray(column, dtype=object if isinstance(column, str) else None)
            shape = int(np.prod(array.shape[: self._axes])), int(np.prod(array.shape[self._axes :]))
            cells = array.reshape(shape)[:rows]
            if with_errors and name in self.errors:
                errors = self.errors[name].reshape(shape)[:rows]
                cells = np.where(errors.astype(bool), errors, cells.astype(object))
            is_range = array.ndim > self._axes
            flat |= {f"{name}[{place}]" if is_range else name: cells[:, place] for place in range(shape[1])}
        return flat

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import nanoarrow

        arrays = {name: _to_arrow(column) for name, column in self._flat().items()}
        schema = nanoarrow.struct({name: array.schema for name, array in arrays.items()}, nullable=False)
        rows = max(map(len, arrays.values()), default=0)
        batch = nanoarrow.c_array_from_buffers(schema, rows, [None], children=arrays.values())
        # The interface lets a producer ignore the schema that is asked for.
        return nanoarrow.c_array_stream(batch).__arrow_c_stream__()

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`, which needs no PyArrow."""
        import pandas

        return pandas.DataFrame(self._flat())

    def _shown(self) -> tuple[list[str], _display.Rows, int]:
        flat = self._flat(_display.SHOWN, with_errors=True)
        count = max((int(np.prod(np.shape(column)[: self._axes])) for column in self.values()), default=0)
        return list(flat), list(zip(*(column.tolist() for column in flat.values()), strict=True)), count

    def __repr__(self) -> str:
        return _display.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return _display.as_html(*self._shown())


def table_of(columns: Mapping[str, tuple[Results, Codes | int]], axes: int, calendar: Calendar) -> Table:
    """Scenarios' results. An error value among numbers is NaN, so that one in a million leaves an array of floats."""
    arrays, errors = {}, {}
    for name, (results, categories) in columns.items():
        if results.kinds is not None and (failed := results.kinds == Kind.ERROR).any():
            errors[name] = np.full(failed.shape, None)
            errors[name][failed] = Results(results.numbers[failed], results.kinds[failed], []).objects()
            if axes > 0 and (failed | (results.kinds == Kind.NUMBER)).all():
                count, first = int(failed.sum()), errors[name][failed][0]
                warn(f"`{name}` has error values such as {first} in {count:,} of {failed.size:,} places, given as NaN")
                results = Results(results.floats(), None, [])
        array = results.array(calendar, categories)
        arrays[name] = array if array.ndim else array.item()
    return Table(arrays, axes, errors)


def _to_arrow(column: NDArray[Any]) -> Any:
    import nanoarrow

    if column.dtype == object:
        values = [None if isinstance(value, CellError) else value for value in column.tolist()]
        types = {type(value) for value in values} - {type(None)}
        if types == {bool}:
            return nanoarrow.c_array(values, nanoarrow.bool_())
        if types <= {float, int}:
            return _to_arrow(np.array(values, dtype=np.float64))
        if len(types) == 1 and (unit := _UNITS.get(types.pop().__name__)):
            return _to_arrow(np.array(values, dtype=unit))
        return nanoarrow.c_array([None if value is None else str(value) for value in values], nanoarrow.large_string())
    if column.dtype == bool:
        return nanoarrow.c_array_from_buffers(nanoarrow.bool_(), len(column), [None, _bits(column)])
    kind, data = {
        "datetime64[D]": (nanoarrow.date32(), np.int32),
        "datetime64[ms]": (nanoarrow.timestamp("ms"), np.int64),
        "timedelta64[ms]": (nanoarrow.duration("ms"), np.int64),
        "int64": (nanoarrow.int64(), np.int64),
    }.get(column.dtype.name, (nanoarrow.float64(), np.float64))
    missing = np.isnan(column)
    # A copy, since Arrow's buffers must not change and the table's arrays can be written to.
    buffers = [_bits(~missing) if missing.any() else None, column.astype(data, order="C")]
    return nanoarrow.c_array_from_buffers(kind, len(column), buffers, null_count=int(missing.sum()))


_UNITS = {"date": "datetime64[D]", "datetime": "datetime64[ms]", "timedelta": "timedelta64[ms]"}


def _bits(truths: NDArray[Any]) -> Codes:
    return np.packbits(truths, bitorder="little")
