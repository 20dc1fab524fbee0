import concurrent.futures
import datetime as dt
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from SALib import ProblemSpec

import xlcalc
from xlcalc import CellError


@pytest.fixture
def bowl(book):
    book["A1"] = [0, 0]
    book["B1"] = "=(A1-1)^2+10*(A2+2)^2"
    book["B2"] = "=A1*A2"
    book.define_name("x", "=Sheet1!$A$1")
    book.define_name("y", "=Sheet1!$A$2")
    return book


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_inputs_broadcast(bowl, backend, request):
    if backend == "opencl":
        request.getfixturevalue("device")
    model = bowl.compile(inputs=["x", "y"], outputs=["B1", "B2"], backend=backend)
    x, y = np.arange(3.0)[:, None], np.arange(4)
    results = model({"x": x, "y": y})
    assert_array_equal(results["B1"], (x - 1) ** 2 + 10 * (y + 2) ** 2)
    assert getattr(model.report.cells, backend) == 24
    assert_array_equal(model(x=[1, 2], y=0.5)["B2"], [0.5, 1])
    assert dict(model({"x": 3}, y=np.float32(2))) == dict(model(x=3, y=2)) == {"B1": 164, "B2": 6}
    assert model(x=np.empty((0, 2)), y=1)["B2"].shape == (0, 2)


def test_a_missing_device_is_a_warning(bowl):
    model = bowl.compile(["x"], ["B1"], backend="opencl", device="absent")
    with pytest.warns(xlcalc.CalculationWarning, match="the CPU is used"):
        assert model(x=1)["B1"] == 40


def test_a_contiguous_input_is_not_copied(bowl):
    model, x = bowl.compile(["x", "y"], ["B2"], backend="cpu"), np.ones(200_000)
    for given in [{"x": x, "y": 2}, pa.table({"x": x, "y": x + 1}), pd.DataFrame({"x": x, "y": x + 1})]:
        model(given)
        tracemalloc.start()
        results = model(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.nbytes / 4
        assert results["B2"].sum() == 400_000


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_go_in_and_out(bowl, frame):
    results = bowl.compile(["x", "y"], ["B2"])(frame({"id": ["a", "b"], "x": [2, None], "y": [3.0, 4.0]}))
    assert pl.DataFrame(results)["B2"].to_list() == pd.DataFrame.from_arrow(results)["B2"].tolist() == [6, 0]


def test_any_arrow_frame_gives_its_own_rows(bowl):
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table({"x": [2.0], "y": [3.0]}).__arrow_c_stream__(requested_schema)

    columns = [pa.array([1.0, 2.0, 3.0]), pa.array([5.0, 6.0, 7.0])]
    cases = [
        (Stream(), [6]),
        (pa.StructArray.from_arrays(columns, ["x", "y"]).slice(1), [12, 21]),
        (pa.StructArray.from_arrays(columns, ["x", "y"]).slice(0, 2), [5, 12]),
        (pa.StructArray.from_arrays(columns, ["x", "y"], mask=pa.array([False, True, False])), [5, 0, 21]),
        (pl.DataFrame({"x": [2.0], "y": [None], "note": [None]}), [0]),
        (pa.table({"x": [2.0], "y": [3.0], "never": pa.array([2**31 - 1], pa.date32())}), [6]),
    ]
    model = bowl.compile(["x", "y"], "B2")
    for frame, expected in cases:
        assert model(frame)["B2"].tolist() == expected


def test_an_exported_frame_does_not_change(bowl):
    results = bowl.compile(["x", "y"], "B2")(x=[1, 2], y=3)
    frame = pl.DataFrame(results)
    results["B2"][0] = 0
    assert frame["B2"].to_list() == [3, 6]


def test_an_unknown_keyword_is_refused(bowl):
    with pytest.raises(xlcalc.InvalidError, match="`z` is not an input"):
        bowl.compile(["x", "y"], "B2")(x=1, y=2, z=3)


def test_ranges_are_the_last_axes(book):
    book["A1:B2"] = 0
    book["C1:C2"] = "=SUM(A1:B1)*$D$1"
    model, blocks = book.compile(["A1:B2", "D1"], ["C1:C2"]), np.arange(12.0).reshape(3, 2, 2)
    results = model({"A1:B2": blocks, "D1": [1, 2, 3]})
    assert_array_equal(results["C1:C2"], blocks.sum(axis=2) * [[1], [2], [3]])
    assert pa.table(results).column_names == ["C1:C2[0]", "C1:C2[1]"]
    assert model({"A1:B2": 1, "D1": 2})["C1:C2"].tolist() == [4, 4]
    assert model([1, 2, 3, 4, 10]).tolist() == [30, 70]


def test_texts_dates_booleans_and_errors(book):
    book["A1"] = [1, "north", dt.date(2024, 1, 1)]
    book["B1"], book["B2"], book["B3"], book["B4"] = "=1/A1", "=UPPER(A2)", dt.date(2000, 1, 1), "=A1>0"
    book["B3"] = "=EOMONTH(A3,1)"
    model = book.compile(["A1", "A2", "A3"], ["B1", "B2", "B3", "B4"])
    with pytest.warns(xlcalc.CalculationWarning, match="#DIV/0! in 1 of 2"):
        results = model(A1=[2, 0], A2=["a", "b"], A3=dt.date(2024, 1, 15))
    assert_array_equal(results["B1"], [0.5, np.nan])
    assert results.errors["B1"].tolist() == [None, CellError.DIV0]
    assert "<td>#DIV/0!</td>" in results._repr_html_()
    book["D1"] = results
    assert book["D3"] == CellError.DIV0
    leap = dt.date(2024, 2, 29)
    assert pa.table(results).to_pydict() == {"B1": [0.5, None], "B2": ["A", "B"], "B3": [leap] * 2, "B4": [True, False]}
    one = model(A1=CellError.NA, A2="c", A3=dt.date(2024, 1, 15))
    assert dict(one) == {"B1": CellError.NA, "B2": "C", "B3": leap, "B4": CellError.NA}


def test_it_pickles_with_its_random_numbers(book):
    book["B1"] = "=A1+RAND()+NOW()"
    model = book.compile("A1", "B1")
    book["B1"] = 0
    draws = model(np.zeros(5))
    assert len(set(draws)) == 5
    assert_array_equal(pickle.loads(pickle.dumps(model))(np.zeros(5)), draws)


def test_scipy_and_salib(bowl):
    model = bowl.compile(["x", "y"], "B1")
    assert_allclose(scipy.optimize.minimize(model, [5, 5]).x, [1, -2], atol=1e-5)
    assert scipy.optimize.brentq(lambda x: bowl.compile("x", "B1")(x) - 44, 1, 9) == pytest.approx(3)
    spec = ProblemSpec({"names": list(model.inputs), "bounds": [[0, 2], [-3, -1]]})
    indices = spec.sample_sobol(1024, seed=1).evaluate(model).analyze_sobol().analysis["S1"]
    assert_allclose(indices, [1 / 101, 100 / 101], atol=0.01)


def test_threads_share_a_model(bowl):
    model = bowl.compile(["x", "y"], "B2")
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda x: model(x=x, y=2)["B2"], range(200))) == list(range(0, 400, 2))


@pytest.mark.parametrize(
    ("given", "message"),
    [({"x": 1}, "needs `y`"), ({"x": [1, 2], "y": [1, 2, 3]}, "do not broadcast"), (np.zeros((2, 3)), "2 input cells")],
)
def test_bad_inputs(bowl, given, message):
    with pytest.raises(xlcalc.InvalidError, match=message):
        bowl.compile(["x", "y"], "B1")(given)
