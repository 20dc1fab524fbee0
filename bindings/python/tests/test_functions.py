import datetime as dt
import gc
import weakref

import numpy as np
import pytest

import xlcalc
from xlcalc import CellError


@pytest.mark.parametrize("kind", ["cell", "batched"])
def test_a_function_serves_cells_arrays_and_models(book, kind):
    book.add_function("HYPOT", np.hypot, kind=kind)
    book["A1"] = [3, CellError.NA, 0]
    book["B1:B3"] = "=HYPOT(A1,4)"
    book["C1"] = "=SUM(HYPOT({5,9},12))"
    assert (book["B1:B3"].tolist(), book["C1"]) == ([5, CellError.NA, 4], 28)
    assert book.compile("A1", "B1")(np.array([0.0, 3.0])).tolist() == [4, 5]


def test_a_batch_has_many_rows(book):
    sizes = []
    book.add_function(
        "SHOUT", lambda texts: sizes.append(len(texts)) or [text.upper() for text in texts], kind="batched"
    )
    book["A1"] = [f"a{row}" for row in range(1000)]
    book["B1:B1000"] = "=SHOUT(A1)"
    assert book["B1000"] == "A999"
    assert len(sizes) < 20


def test_aggregates_and_dates(book):
    book.add_function("SPREAD", np.ptp, kind="aggregate")
    book.add_function("LAUNCH", lambda: dt.date(2024, 1, 2))
    book["A1"] = [4, None, 9]
    book["B1"], book["B2"], book["B3"] = "=SPREAD(A1:A3,1)", "=DAY(LAUNCH())", "=SPREAD(A1:A3,1/0)"
    assert book["B1:B3"].tolist() == [8, 2, CellError.DIV0]


class OwnError(Exception):
    pass


@pytest.mark.parametrize("kind", ["cell", "batched", "aggregate"])
def test_an_exception_arrives_intact_and_the_workbook_stays_usable(book, kind):
    raised = OwnError("negative")

    def root(x):
        if np.any(x < 0):
            raise raised
        return np.sqrt(x).sum() if kind == "aggregate" else np.sqrt(x)

    book.add_function("ROOT", root, kind=kind)
    book["A1"] = [4, 1, 9]
    book["B1:B3"] = "=ROOT(A1)"
    model = book.compile("A2", "B2")
    book["A2"] = -1
    with pytest.raises(OwnError) as caught:
        book.calculate()
    assert (caught.value is raised, caught.traceback[-1].name) == (True, "root")
    book["A2"] = 1
    assert book["B1:B3"].tolist() == [2, 1, 3]
    with pytest.raises(OwnError):
        model(-4)
    assert model(16) == 4


@pytest.mark.parametrize(
    ("function", "kind", "error"),
    [(lambda _: object(), "cell", TypeError), (lambda x: np.zeros(len(x) + 1), "batched", xlcalc.InvalidError)],
)
def test_a_result_that_fits_no_cell(book, function, kind, error):
    book.add_function("ODD_ONE", function, kind=kind)
    book["B1:B9"] = "=ODD_ONE(A1)"
    with pytest.raises(error):
        book.calculate()


def test_a_function_may_use_another_workbook_but_not_its_own(book, loan):
    def payment(rate):
        own = loan.copy()
        own["rate"] = rate
        return own["payment"]

    book.add_function("PAYMENT", payment)
    book["A1"] = [0.06] * 3
    book["B1:B3"] = "=PAYMENT(A1)"
    assert book["B1:B3"].tolist() == [1498.88] * 3
    book.add_function("PAYMENT", lambda _: book["A1"])
    with pytest.raises(xlcalc.StateError, match="calling it"):
        book.calculate()


@pytest.mark.parametrize("formula", ["=2*A1", "=DOUBLED(A1)"])
def test_many_threads_of_a_calculation_call_one_model(book, formula):
    inner = xlcalc.Workbook()
    if "DOUBLED" in formula:
        inner.add_function("DOUBLED", lambda x: 2 * (x or 0))
    inner["B1"] = formula
    book.add_function("INNER", inner.compile("A1", "B1", backend="cpu"), kind="batched")
    book["A1"] = np.arange(20_000)
    book["B1:B20000"] = "=INNER(A1)"
    assert book["B1:B20000"].tolist() == list(range(0, 40_000, 2))


def test_a_function_lives_as_long_as_its_users_and_no_longer():
    class Owner:
        def tax(self, amount):
            return amount / 4

    owner = Owner()
    owner.book = xlcalc.Workbook()
    owner.book.add_function("TAX", owner.tax)
    owner.book["B1"] = "=TAX(A1)"
    model, alive = owner.book.compile("A1", "B1"), weakref.ref(owner)
    del owner
    gc.collect()
    assert model(A1=8)["B1"] == 2
    del model
    gc.collect()
    assert alive() is None
