import copy
import dataclasses
import json
import pickle
import shutil
import subprocess
import sys

import openpyxl
import pytest

import xlcalc


def command(*words):
    ended = subprocess.run(
        [sys.executable, "-m", "xlcalc", *map(str, words), "--json"], capture_output=True, check=False
    )
    return json.loads(ended.stdout), ended.returncode


def test_recalc_stores_results(root, tmp_path):
    path = shutil.copy(root / "fixtures/orders.xlsx", tmp_path)
    assert len(xlcalc.open(path).check().differences) == 1015
    report = xlcalc.recalc(path, threads=1)
    assert (report.formulas, report.cells.cpu + report.cells.reference) == (1015, 1015)
    assert openpyxl.load_workbook(path, data_only=True)["Summary"]["B6"].value == 500
    assert xlcalc.open(path).check().differences == ()


def test_the_device_calculates(root, device):
    book = xlcalc.open(root / "fixtures/orders.xlsx")
    found = book.verify(backend="opencl", device=device.index, require_device=True)
    assert (found.differences, found.compared, found.report.device.name) == ((), 1015, device.name)
    assert found.report.cells.opencl >= 500


def test_reading_and_saving_calculate_after_an_edit(loan, tmp_path):
    with pytest.raises(xlcalc.NotCalculatedError, match="B6"):
        loan["payment"]
    loan["rate"] = 0.06
    with pytest.raises(xlcalc.InvalidError):
        loan.calculate(backend="abacus")
    assert loan["payment"] == 1498.88
    loan.enter("rate", "3%")
    loan.save(tmp_path / "loan.xlsx")
    assert xlcalc.open(tmp_path / "loan.xlsx")["payment"] == 1054.02


def test_contents(sales):
    sales.add_sheet("More")
    sales.define_name("total", "=Sheet!$G$1")
    assert (sales.sheet_names, sales.names, list(sales.tables)) == (
        ["Sheet", "More"],
        {"total": "=Sheet!$G$1"},
        ["Sales"],
    )
    assert (sales.formula("total"), "total" in sales, "nothing" in sales) == ("=SUM(Sales[Net])", True, False)


def test_csv_files(sales, tmp_path):
    (tmp_path / "in.csv").write_text("Day;Item;Price;Units\n03.04.2024;a;1,5;4\n")
    sales.load("Sales", tmp_path / "in.csv", dates="dmy", decimal="comma")
    sales.export("Sales", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "2024-04-03,a,1.5,4,6"


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, lambda book: pickle.loads(pickle.dumps(book))])
def test_a_copy_has_the_settings_and_its_own_cells(twin):
    book = xlcalc.Workbook(locale="de-DE", iterate=True)
    book.add_function("MAGNITUDE", abs)
    book["A1"], book["B1"], book["C1"] = "-1,5", "=MAGNITUDE(A1*2)", "=MIN(C1+1,5)"
    other = twin(book)
    book["A1"] = 0
    assert (other["B1"], other["C1"], book["B1"]) == (3, 5, 0)


def test_what_cannot_be_calculated_is_a_warning(book):
    book["A1"] = '=WEBSERVICE("x")'
    with pytest.warns(xlcalc.CalculationWarning, match="Sheet1!A1") as caught:
        report = book.calculate()
    assert (report.not_calculated[0].count, caught[0].filename) == (1, __file__)


def test_failures_have_their_own_exceptions(loan, root, tmp_path):
    (tmp_path / "text.xlsx").write_text("no workbook")
    path = shutil.copy(root / "fixtures/loan.xlsx", tmp_path)
    opened = xlcalc.open(path)
    xlcalc.recalc(path)
    for error, message, work in [
        (FileNotFoundError, "absent.xlsx", lambda: xlcalc.open(tmp_path / "absent.xlsx")),
        (xlcalc.FormatError, "text.xlsx", lambda: xlcalc.open(tmp_path / "text.xlsx")),
        (xlcalc.FormatError, "expand", lambda: xlcalc.open(path, limits=xlcalc.Limits(expanded_bytes=100))),
        (OSError, "changed", opened.save),
        (xlcalc.InvalidError, "end its name in .xlsx", lambda: loan.save(tmp_path / "loan.csv")),
        (xlcalc.InvalidError, "needs a path", xlcalc.Workbook().save),
        (xlcalc.InvalidError, "unknown backend `gpu`", lambda: loan.calculate(backend="gpu")),
        (TypeError, "'sead'", lambda: loan.calculate(sead=1)),
        (
            xlcalc.DeviceError,
            "no device",
            lambda: loan.calculate(backend="opencl", device="absent", require_device=True),
        ),
    ]:
        with pytest.raises(error, match=message):
            work()


def test_goal_seek_and_optimisation(plant, root):
    solution = plant.solve(target={"npv": 0}, change={"price": (40, None)})
    assert (solution.verdict, solution.variables[0].value) == ("reached", plant["price"])
    assert abs(plant["npv"]) < 1
    with pytest.warns(xlcalc.CalculationWarning, match="no solution"):
        assert not plant.solve(target={"npv": 1e9}, change={"price": "40..50"}).found

    mix = xlcalc.open(root / "fixtures/mix.xlsx")
    saved = mix.copy().solve()
    stated = mix.solve(maximize="E3", change={"B2:D2": (0, None)}, subject_to=["E4:E6<=F4:F6", "B2:D2=integer"])
    assert (stated.verdict, stated.objective.value) == ("optimal", saved.objective.value)
    assert "<th>binding</th>" in stated._repr_html_()


def test_inspect_explain_and_simulate(plant, root):
    assert plant.inspect("npv").inputs[0].label == "Price per tonne"
    assert plant.explain("Quarters!G2")[0].formula == "=B2-D2-E2"
    assert "output" in plant.explain_ir("npv").optimised
    assert any(function.name == "XLOOKUP" for function in xlcalc.functions())
    assert xlcalc.open(root / "fixtures/project.xlsx").simulate(1e3, seed=1).not_calculated == ()


def keys(record):
    return {field.metadata.get("key", field.name) for field in dataclasses.fields(record)}


def test_reports_have_the_keys_of_the_command(plant, root):
    swept, status = command("sweep", root / "fixtures/plant.xlsx", "--vary=price=60..70", "--get=npv", "--tornado")
    own = plant.sweep(vary={"price": "60..70"}, get="npv", tornado=True).statistics["npv"]
    (theirs,) = swept["outputs"]
    assert (status, keys(own), own.mean, own.percentiles[50]) == (
        0,
        set(theirs),
        theirs["mean"],
        theirs["percentiles"]["50"],
    )
    assert (keys(own.sensitivity[0]), keys(own.lowest)) == (set(theirs["sensitivity"][0]), set(theirs["lowest"]))
    assert keys(xlcalc.Report) <= set(swept)
    assert command("recalc", "absent.xlsx")[1] == 3


def test_the_command_starts_without_numpy():
    code = "import sys, xlcalc.__main__; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(xlcalc, name).__doc__ for name in xlcalc.__all__)
