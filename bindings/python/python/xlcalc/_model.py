"""A workbook as a function."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _frames, _native
from ._errors import InvalidError, warn
from ._options import Options, Settings, fixed
from ._progress import Progress
from ._records import parse
from ._reports import Report
from ._table import Table, table_of
from ._values import Codes, Column, Kind, Results

if TYPE_CHECKING:
    from ._workbook import Workbook

PLAIN_TYPES = frozenset([float, int, bool, str, np.float64])


class Output(NamedTuple):
    name: str
    shape: tuple[int, ...]
    categories: Codes


class Model:
    """The formulas between some inputs and some outputs of a workbook, compiled. `Workbook.compile` makes one.

    It has its own copy of the cells, and its seed and clock are fixed. It can be pickled, and called from any thread.

    Attributes:
        inputs: The references of its inputs, as they were given.
        outputs: Those of its outputs.
    """

    def __init__(self, book: "Workbook", inputs: Sequence[str], outputs: Sequence[str], options: Options) -> None:
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self._book, self._options = book.copy(), fixed(options)
        settings, sheets = Settings.of(self._options), self._book._sheets
        self._native = _native.Model(self._book._native, sheets.labels(inputs), sheets.labels(outputs), settings)
        self._calendar, self._progress = sheets.calendar, settings.progress
        self._shapes = {name: sheets.locate(name)[1] for name in inputs}
        places = [(name, *sheets.locate(name)) for name in outputs]
        self._outputs = [Output(name, shape, sheets.categories(cells, shape)) for name, cells, shape in places]
        if len(self._shapes) < len(self.inputs):
            raise InvalidError("an input is named twice")
        self._widths = [
            sum(map(math.prod, shapes)) for shapes in (self._shapes.values(), (own.shape for own in self._outputs))
        ]
        self._is_plain = not any(self._shapes.values()) and not any(
            own.shape or own.categories.any() for own in self._outputs
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._book._compiled, (self.inputs, self.outputs, self._options)

    def __repr__(self) -> str:
        return f"<xlcalc.Model from {', '.join(self.inputs)} to {', '.join(self.outputs)}>"

    @overload
    def __call__(self, data: Mapping[str, Any] | Table | None = None, /, **named: Any) -> Table: ...
    @overload
    def __call__(self, data: ArrayLike, /) -> Any: ...
    def __call__(self, data: Any = None, /, **named: Any) -> Any:
        """Calculates a scenario for each element of the inputs, which broadcast against each other.

        With a mapping, a data frame or keywords, it gives a `Table`. The cells of a range are the last axes of an input
        or an output. Columns that are no inputs are ignored.

        With a plain array, as SciPy and SALib pass one, the last axis holds every input cell in turn. It then gives
        floats, whose last axis holds every output cell, unless there is just one.

        Element k, in reading order, draws the random numbers of scenario k.
        """
        if not named.keys() <= self._shapes.keys():
            unknown = next(name for name in named if name not in self._shapes)
            raise InvalidError(f"`{unknown}` is not an input of this model, which has {', '.join(self.inputs)}")
        if data is None or type(data) is dict:
            given = named if data is None else {**data, **named}
            if self._is_plain:
                row = [given.get(name, self) for name in self.inputs]
                if PLAIN_TYPES.issuperset(map(type, row)):
                    values = self._native.evaluate_row(row)
                    if PLAIN_TYPES.issuperset(map(type, values)):
                        return Table(dict(zip(self.outputs, values, strict=True)), 0)
        elif _frames.is_frame(data := _frames.imported(data)):
            given = _frames.columns_of(data, self.inputs)
        elif named:
            raise TypeError("a model takes one array, or its inputs by name, but not both")
        else:
            return self._positional(data)
        return self._named(given | named)

    def _named(self, given: Mapping[str, Any]) -> Table:
        if missing := [name for name in self.inputs if name not in given]:
            raise InvalidError(
                f"the model needs `{missing[0]}`, and was given {', '.join(map(str, given)) or 'nothing'}"
            )
        arrays, cells = {name: self._calendar.array(_frames.array_of(given[name])) for name in self.inputs}, []
        try:
            for name, own in arrays.items():
                values = np.broadcast_to(own.values, np.broadcast_shapes(own.values.shape, self._shapes[name]))
                cells += [(own, values[(..., *index)]) for index in np.ndindex(self._shapes[name])]
            shape = np.broadcast_shapes(*(values.shape for _, values in cells))
        except ValueError:
            shapes = ", ".join(f"`{name}` {own.values.shape}" for name, own in arrays.items())
            ranges = "".join(f"; `{name}` must end in {shape}" for name, shape in self._shapes.items() if shape)
            raise InvalidError(f"the inputs do not broadcast: {shapes}{ranges}") from None
        columns = [own.column(values if values.size == 1 else np.broadcast_to(values, shape)) for own, values in cells]
        results, rows, start, outputs = self._evaluate(columns, math.prod(shape)), math.prod(shape), 0, {}
        for output in self._outputs:
            end, axes = start + rows * math.prod(output.shape), len(output.shape)
            part = results.part(slice(start, end), output.shape + shape)
            outputs[output.name] = part.transposed((*range(axes, axes + len(shape)), *range(axes))), output.categories
            start = end
        return table_of(outputs, len(shape), self._calendar)

    def _positional(self, data: ArrayLike) -> Any:
        points, (inputs, outputs) = np.asarray(_frames.array_of(data), dtype=np.float64), self._widths
        if inputs == 1 and points.shape[-1:] != (1,):
            points = points[..., np.newaxis]
        if points.shape[-1:] != (inputs,):
            raise InvalidError(
                f"the last axis must hold the model's {inputs} input cells, and the shape is {points.shape}"
            )
        if points.ndim == 1 and outputs == 1 and type(value := self._native.evaluate_row(points.tolist())[0]) is float:
            return value
        shape = points.shape[:-1]
        results = self._evaluate(
            list(np.array(points.reshape(math.prod(shape), inputs).T, order="C")), math.prod(shape)
        )
        numbers = results.floats()
        if results.kinds is not None:
            numbers = np.where(results.kinds == Kind.BOOLEAN, results.numbers, numbers)
            if (others := results.kinds > Kind.BOOLEAN).any():
                count, first = int(others.sum()), results.objects()[others][0]
                warn(f"{count:,} of {others.size:,} results, such as {first}, are no numbers, and given as NaN")
        return numbers.reshape(shape)[()] if outputs == 1 else np.moveaxis(numbers.reshape(outputs, *shape), 0, -1)

    def _evaluate(self, columns: list[Column], rows: int) -> Results:
        with Progress(self._progress, "scenarios") as progress:
            return Results(*self._native.evaluate(columns, rows, progress))

    @property
    def report(self) -> Report:
        """How the last call was calculated, with cells summed over its scenarios."""
        return parse(Report, self._native.report())
