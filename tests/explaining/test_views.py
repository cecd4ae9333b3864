"""Importance, dependence, the surrogate tree, and all of them in the report and on the command line."""

import io
import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.explaining.overview import explain_within
from tabpilot.explaining.subject import Subject

pytestmark = pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")


def steps(rows, seed=0):
    """A target that a tree of depth 2 gives exactly, and a column of noise."""
    rng = np.random.default_rng(seed)
    size, kind = rng.integers(10, size=rows).astype(float), rng.choice(list("abc"), rows)
    size[rng.random(rows) < 0.1] = np.nan
    y = 10.0 * ~(size < 5) + 4 * (kind == "b") + rng.normal(0, 0.05, rows)
    return pl.DataFrame({"size": size, "kind": kind, "noise": rng.normal(size=rows), "y": y}).fill_nan(None)


@pytest.fixture(scope="module")
def stepped(train):
    return train(steps(600), models=["lightgbm"]).model


def test_importance_is_the_rise_in_error_and_ranks_alike_without_labels(stepped):
    rows = steps(500, 1)
    found = tp.importance(stepped, rows, metric="mse")
    by_name = {name: values for name, *values in found.columns.rows()}
    for name, rise in [("size", 2 * 100 * 0.55 * 0.45), ("kind", 2 * 16 * 2 / 9)]:
        assert by_name[name][1] < by_name[name][0] < by_name[name][2]
        assert by_name[name][0] == pytest.approx(rise, rel=0.12)
    assert by_name.get("noise", [0])[0] < 0.01
    unlabelled = tp.importance(stepped, rows.drop("y"))
    assert unlabelled.metric is None and unlabelled.columns["column"][:2].to_list() == ["size", "kind"]


def test_importance_samples_a_large_table_and_names_rows_by_their_place_in_it(stepped):
    rows = steps(12_000, 1)
    rows[11_999, "y"] = None
    found = tp.importance(stepped, rows, metric="mse")
    assert found.rows == 10_000 and "(rows 12000)" in found.findings[0].message
    assert found.columns.row(0)[:2] == ("size", pytest.approx(49.5, rel=0.05))


def test_dependence_is_the_mean_of_each_rows_curve(loan_experiment):
    model, rows = loan_experiment.model, loans(60, 1)
    found = tp.dependence(model, rows, ["amount", "purpose", "applied"], points=5)
    for name, curve in found.curves.items():
        value, mean = curve.row(2)
        expected = model.predict(rows.with_columns(pl.lit(value).alias(name)))["default.yes"]
        assert mean == pytest.approx(expected.mean(), abs=1e-6)
        each = found.individual[name].filter(pl.col(name) == value)
        assert each["default.yes"].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)


def test_dependence_needs_no_rows_and_spans_training_for_one(stepped):
    assert list(tp.dependence(stepped).curves)[:2] == ["size", "kind"]
    curve = tp.dependence(stepped, [{"size": 1, "kind": "a", "noise": 0}], "size").curves["size"]
    assert curve["size"].to_list() == [*range(10), None]
    assert curve["y"].to_list() == pytest.approx([0] * 5 + [10] * 6, abs=0.3)


def test_the_surrogate_finds_the_rules_and_says_when_it_is_too_small(stepped):
    found = tp.surrogate(stepped, steps(800, 1), depth=2)
    assert found.rules["rule"][0] == "size is at least 5 or missing, and kind is 'b'"
    assert found.rules["prediction"].to_list() == pytest.approx([14, 10, 4, 0], abs=0.3)
    assert found.fidelity > 0.99 and found.held_out == 240
    assert tp.surrogate(stepped, steps(800, 1), depth=1).fidelity == pytest.approx(24.75 / (24.75 + 3.56), abs=0.04)
    assert tp.surrogate(stepped, pl.concat([steps(1)] * 40)).fidelity is None


def test_tags_and_steps_that_read_text_are_explained(train):
    class Mentions:
        columns = ("note",)

        def transform(self, x):
            return x["note"].str.contains("angry").fill_null(False).cast(float).to_numpy()

    rng = np.random.default_rng(0)
    angry, x = rng.random(300) < 0.5, rng.normal(size=300)
    notes = [f"the caller {n:03} was {'angry' if a else 'happy'} today" for n, a in enumerate(angry)]
    tags = [["upset"] * int(a) + ["large"] * int(b > 0) for a, b in zip(angry, x, strict=True)]
    rows = pl.DataFrame({"note": notes, "x": x, "odd": np.arange(300) % 2, "y": tags})
    model = train(
        rows, recipes=[Mentions], transformers=["Mentions"], protected_columns="odd", models=["lightgbm"]
    ).model
    found = tp.explain(model, rows, output="upset", background=rows.head(20))
    assert ((found["contrib_note"] > 0).to_numpy() == angry).all() and found["contrib_note"].abs().min() > 0.2
    made_up = tp.explain(model, rows, output="upset").select(pl.sum_horizontal(pl.col("^contrib_.*$"))).to_series()
    assert made_up.to_numpy() == pytest.approx(model.predict(rows)["y.upset"].to_numpy())
    assert set(tp.importance(model, rows).columns.filter(pl.col("low") > 0.1)["column"]) == {"note", "x"}
    with pytest.raises(tp.TabpilotError, match="'note' is free text"):
        tp.dependence(model, rows, "note")


def test_the_report_explains_the_model_the_same_way_each_time(loan_experiment):
    page = unescape(loan_experiment.report.read_text(encoding="utf-8").partition("<script>")[0])
    subject = Subject(loan_experiment.model)
    again = explain_within(subject, subject.read(loans(1500)), None)
    for text in (again.surrogate.verdict, again.what_if.verdict, again.examples[0].reasons[0], "partial dependence"):
        assert text in page


def test_a_model_with_no_columns_has_only_a_bias(train):
    model = train(steps(100), models=["constant"]).model
    found = tp.explain(model, steps(3), reasons=1)
    assert found["contrib_bias"].to_list() == model.predict(steps(3))["y"].to_list()
    assert found["reason_1"].null_count() == 3
    assert tp.importance(model, steps(50)).columns.is_empty() and not tp.dependence(model).curves


@pytest.fixture
def explain(loan_experiment, tmp_path, capsys):
    loans(80, 1).write_csv(tmp_path / "rows.csv")

    def run(*flags):
        status = main(["explain", str(loan_experiment.folder), str(tmp_path / "rows.csv"), *map(str, flags)])
        return status, *capsys.readouterr()

    return run


def test_the_command_writes_what_python_gives(explain, loan_experiment):
    table = pl.read_csv(io.StringIO(explain("--include", "loan_id", "--samples", 1)[1]))
    expected = tp.explain(loan_experiment, loans(80, 1), reasons=3, samples=1)
    assert table.columns == ["loan_id", *expected.columns]
    assert table["reason_1"].equals(expected["reason_1"])


@pytest.mark.parametrize(
    "flags",
    ["", "--importance", "--dependence applied", "--surrogate", "--fairness age", "--what-if income= age=30 --row 2"],
)
def test_each_view_gives_text_json_and_a_page(explain, tmp_path, flags):
    verdict = json.loads(explain(*flags.split(), "--json")[1])["verdict"]
    assert explain(*flags.split(), "--report", tmp_path / "page.html")[1].startswith(verdict)
    assert verdict in unescape((tmp_path / "page.html").read_text(encoding="utf-8")[:20_000])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--what-if age=30", "80 rows. Choose one with --row"),
        ("--what-if age --row 1", "takes COLUMN=VALUE"),
        ("--importance --depth 2", "--depth applies only to surrogate"),
        ("--dependence amont", "Did you mean 'amount'"),
        ("--include nothing", "no column 'nothing'"),
        ("--fairness", "no protected_columns"),
    ],
)
def test_the_command_names_mistakes(explain, flags, message):
    status, _, errors = explain(*flags.split())
    assert status == 2 and re.search(message, errors)


def test_the_guides_example_runs(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs" / "explaining.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], names := {})
    assert "age" not in names["model"].columns
