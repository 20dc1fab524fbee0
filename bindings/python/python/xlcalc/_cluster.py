"""The parts of a sweep on an executor's workers."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import os
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._options import Settings
from ._parquet import Folder
from ._scenarios import Definition, Wanted
from ._values import Results

if TYPE_CHECKING:
    from ._workbook import Workbook

# How many sweeps a worker keeps prepared, so that two which share a cluster do not evict each other.
KEPT = 4
# How often the client wakes while it waits, in seconds. On Windows Ctrl-C does not end a wait.
POLL = 0.2


class Part(NamedTuple):
    """What some consecutive scenarios come to."""

    statistics: bytes
    columns: list[Results]


@dataclasses.dataclass(frozen=True)
class Runner:
    """A prepared sweep, and what becomes of its rows."""

    sweep: _native.Sweep
    book: "Workbook"
    """Keeps the sweep's functions alive."""
    keeps_rows: bool
    folder: Folder | None
    scratch: object = None
    """Holds the copy of a scenario file for as long as this lives."""

    def run(self, scenarios: range) -> Part:
        statistics, native = self.sweep.run_part(scenarios.start, scenarios.stop, self.keeps_rows or bool(self.folder))
        columns = [Results(*column) for column in native]
        if self.folder and len(columns[0].numbers):
            self.folder.write(scenarios.start, columns)
        return Part(statistics, columns if self.keeps_rows else [])


@dataclasses.dataclass(frozen=True)
class Task:
    """All that a worker needs to prepare a sweep."""

    book: Callable[[], "Workbook"]
    definition: Definition
    file_contents: bytes | None
    """Those of the scenario file, which the worker may not be able to reach."""
    wanted: Wanted
    settings: Settings
    keeps_rows: bool
    folder: Folder | None

    def prepare(self) -> Runner:
        definition, scratch = self.definition, None
        if definition.file is not None and self.file_contents is not None:
            scratch = tempfile.TemporaryDirectory(prefix="xlcalc-")
            copy = Path(scratch.name, Path(definition.file).name)
            copy.write_bytes(self.file_contents)
            definition = dataclasses.replace(definition, file=str(copy))
        book = self.book()
        sweep = _native.Sweep(book._native, definition, self.wanted, self.settings)
        return Runner(sweep, book, self.keeps_rows, self.folder, scratch)


class Worker:
    """What one process remembers between parts."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.runners: collections.OrderedDict[str, Runner] = collections.OrderedDict()


# By process id, because a forked worker must use neither its parent's sweeps nor its lock.
_workers: dict[int, Worker] = {}


def run_part(key: str, task: Task | None, scenarios: range) -> tuple[str, Part | None]:
    """Runs on a worker. It gives the worker's name, and no part if the worker needs the task and was not sent it."""
    worker, name = _workers.setdefault(os.getpid(), Worker()), f"{socket.gethostname()} {os.getpid()}"
    with worker.lock:
        if key not in worker.runners:
            if task is None:
                return name, None
            worker.runners[key] = task.prepare()
        worker.runners.move_to_end(key)
        runner = worker.runners[key]
        while len(worker.runners) > KEPT:
            worker.runners.popitem(last=False)
    return name, runner.run(scenarios)


def _same(task: Task) -> Task:
    return task


def run_parts(executor: Any, task: Task, parts: list[range]) -> Iterator[tuple[range, Part]]:
    """Gives each part as it ends.

    Dask moves a task's arguments to each worker once, and runs again what a lost worker held. For any other executor, a
    part is sent alone, and sent again with the task if its worker turns out to lack that. Such a worker would turn
    away all the waiting parts, so the parts under way are held to one more than the workers that have answered.
    """
    key, shared = uuid.uuid4().hex, None
    if hasattr(executor, "get_executor"):
        shared = executor.submit(_same, task, key=f"xlcalc-workbook-{key}")
        executor = executor.get_executor(pure=False)
    waiting, workers = collections.deque(parts), set[str]()
    running: dict[concurrent.futures.Future[tuple[str, Part | None]], range] = {}
    try:
        while waiting or running:
            while waiting and (shared is not None or len(running) <= max(len(workers), 1)):
                scenarios = waiting.popleft()
                running[executor.submit(run_part, key, shared, scenarios)] = scenarios
            for future in concurrent.futures.wait(running, POLL, concurrent.futures.FIRST_COMPLETED).done:
                scenarios, (name, part) = running.pop(future), future.result()
                workers.add(name)
                if part is None:
                    running[executor.submit(run_part, key, task, scenarios)] = scenarios
                else:
                    yield scenarios, part
    finally:
        for future in running:
            future.cancel()
        # An executor's threads have left the sweep in this very process.
        with contextlib.suppress(KeyError):
            del _workers[os.getpid()].runners[key]
