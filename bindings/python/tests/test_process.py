"""Signals, forks and the GIL. Each script is a process of its own, so that a hang ends in a timeout."""

import signal
import subprocess
import sys
import textwrap
import threading

import pytest

START = """
import os, sys, threading, time, numpy, xlcalc
book = xlcalc.open("fixtures/loan.xlsx")
def endless(**options):
    book.sweep(vary={"rate": "uniform(1%,9%)"}, get="months", n=1e15, backend="cpu", **options)
def in_child(work):
    if (child := os.fork()) == 0:
        try:
            print(work(), flush=True)
        except xlcalc.StateError as error:
            print(error, flush=True)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def start(root, script):
    words = [sys.executable, "-u", "-c", START + textwrap.dedent(script)]
    return subprocess.Popen(words, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output, errors


@pytest.mark.parametrize(
    "work",
    [
        "endless(progress=True)",
        "book.add_function('SLOW', lambda x: time.sleep(0.05)); book['Z1:Z99999'] = '=SLOW(A1)'"
        "; book.calculate(progress=True)",
    ],
)
def test_ctrl_c_ends_a_run_that_shows_its_progress(root, work):
    script = f"""
    try:
        {work}
    except KeyboardInterrupt:
        book["Z1:Z99999"] = None
        print(book["payment"])
    """
    process = start(root, script)
    shown = ""
    while "/s]" not in shown:
        shown += process.stderr.read(1) or pytest.fail(shown)
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == "1266.72\n"


def test_other_threads_run_meanwhile(book):
    called, answered = threading.Event(), threading.Event()
    book.add_function("WAIT", lambda: called.set() or answered.wait(60))
    book["A1"] = "=WAIT()"
    thread = threading.Thread(target=lambda: called.wait(60) and answered.set())
    thread.start()
    assert book["A1"] is True
    thread.join()


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_child_goes_on_with_its_parents_objects(root, backend, request):
    if backend == "opencl":
        request.getfixturevalue("device")
    script = f"""
    model, rates = book.compile("rate", "payment", backend="{backend}"), numpy.full(100_000, 0.06)
    book.calculate(backend="{backend}")
    model(rates)
    def work():
        book["rate"] = 0.03
        return book["payment"], float(model(rates)[-1]), model.report.cells.opencl, len(book.to_bytes()) > 0
    in_child(work)
    """
    output, errors = finish(start(root, script))
    assert output == "(1054.02, 1498.88, 0, True)\n"
    assert ("CalculationWarning" in errors) == (backend == "opencl")


def test_a_child_of_a_busy_parent_gets_an_error(root):
    script = """
    running = threading.Event()
    book.add_function("BLOCK", lambda: running.set() or time.sleep(600))
    book["Z1"] = "=BLOCK()"
    threading.Thread(target=book.calculate, daemon=True).start()
    running.wait()
    in_child(lambda: book["payment"])
    """
    assert "forked while another thread was using xlcalc" in finish(start(root, script))[0]


def test_the_process_ends_cleanly_while_an_interrupted_function_runs(root):
    script = """
    def slow():
        os.kill(os.getpid(), 2)
        end = time.time() + 1.5
        while time.time() < end:
            pass
    book.add_function("SLOW", slow)
    book["Z1"] = "=SLOW()"
    try:
        book.calculate()
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert finish(start(root, script))[0] == "interrupted\n"
