"""Data frames and their columns, from any library. None of those libraries is imported."""

from collections.abc import Container
from typing import Any

import numpy as np

from ._errors import InvalidError
from ._table import Table


def imported(data: Any) -> Any:
    """Takes the Arrow stream of a frame or a column, which a reader gives only once. Anything else stays as it is."""
    # pandas needs PyArrow for its Arrow stream, and cannot put a column of mixed values in it.
    if isinstance(data, np.ndarray | float | int) or hasattr(data, "items") or not _is_arrow(data):
        return data
    import nanoarrow

    return data if isinstance(data, nanoarrow.Array) else nanoarrow.Array(data)


def is_frame(data: Any) -> bool:
    """Whether what `imported` gave has named columns: a mapping, a structured array, or a frame of any library."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if hasattr(data, "items"):
        return getattr(data, "ndim", 2) == 2
    return _is_arrow(data) and data.schema.type.name == "STRUCT"


def columns_of(frame: Any, wanted: Container[str] | None = None) -> dict[str, Any]:
    """The columns of a frame, of which only those `wanted` need be readable. The index of a pandas frame is not one."""
    if isinstance(frame, Table):
        return frame._with_errors()
    if isinstance(frame, np.ndarray):
        pairs = [(name, frame[name]) for name in frame.dtype.names or ()]
    elif hasattr(frame, "items"):
        pairs = [(str(name), array_of(column)) for name, column in frame.items()]
    elif _has_plain_rows(frame):
        children = [(child.schema.name, child) for child in frame.iter_children()]
        pairs = [(name, _from_arrow(child) if wanted is None or name in wanted else None) for name, child in children]
    else:
        rows = frame.to_pylist()
        pairs = [(field.name, [row[field.name] if row else None for row in rows]) for field in frame.schema.fields]
    names = [name for name, _ in pairs]
    if twice := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise InvalidError(f"there are two columns `{twice[0]}`")
    return dict(pairs)


def array_of(data: Any) -> Any:
    """A column of Polars or Arrow as an array or a list. Anything else is left for NumPy to read."""
    column = imported(data)
    return _from_arrow(column) if _is_arrow(column) and not hasattr(column, "items") else column


def _has_plain_rows(frame: Any) -> bool:
    """Whether an Arrow frame has no offset and no null rows of its own, which its columns would know nothing of."""
    import nanoarrow

    return all(
        not chunk.offset
        and not (chunk.null_count and chunk.buffers[0])
        and all(child.length == chunk.length for child in chunk.children)
        for chunk in map(nanoarrow.c_array, frame.iter_chunks())
    )


def _is_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def _from_arrow(column: Any) -> Any:
    """Numbers in one chunk with no nulls are not copied."""
    kind = column.schema.type.name
    if kind == "NULL":
        # Polars gives such a column a buffer too many, and nanoarrow then refuses to read it.
        return [None] * len(column)
    if not (kind.startswith(("INT", "UINT")) and kind[-1].isdigit()) and kind not in ("FLOAT", "DOUBLE"):
        return column.to_pylist()
    chunks = []
    for view in column.iter_chunk_views():
        rows = slice(view.offset, view.offset + view.length)
        numbers = np.asarray(view.buffer(1))[rows] if view.length else np.empty(0)
        if view.null_count and len(view.buffer(0)):
            bits = np.unpackbits(np.frombuffer(view.buffer(0), np.uint8), bitorder="little")
            numbers = np.where(bits[rows], numbers, np.nan)
        chunks.append(numbers)
    return chunks[0] if len(chunks) == 1 else np.concatenate([np.empty(0), *chunks])
