"""Shapley values and reason codes."""

import math
import subprocess
import sys
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from tables import numbers, with_target

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.scoring.sketches import typical_rows

pytestmark = pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")


def contributions(table, columns):
    return table.select(f"contrib_{name}" for name in columns).to_numpy()


def totals(table):
    return table.select(pl.sum_horizontal(pl.col("^contrib_.*$"))).to_series().to_numpy()


def by_definition(model, row, background, output):
    """The textbook sum over coalitions, through `predict` alone."""
    names, count = model.columns, len(model.columns)
    coalitions = [frozenset(some) for size in range(count + 1) for some in combinations(names, size)]
    mixed = pl.concat(background.with_columns(row[n].new_from_index(0, len(background)) for n in c) for c in coalitions)
    means = model.predict(mixed)[output].to_numpy().reshape(len(coalitions), -1).mean(axis=1)
    worth = dict(zip(coalitions, means, strict=True))
    return [
        sum((worth[c | {name}] - worth[c]) / (count * math.comb(count - 1, len(c))) for c in worth if name not in c)
        for name in names
    ]


@pytest.fixture(scope="module")
def two_targets(train):
    table, _ = numbers(400)
    table = table.rename({"x2": "bias"}).with_columns(constant=1)
    table = with_target(table, np.array(["low", "mid", "high"])[np.digitize(table["x0"], [-0.5, 0.5])], "band")
    table = with_target(table, 100 * table["x1"] + 30 * table["bias"], "price")
    return train(table, ["band", "price"]).model, table.head(12)


def test_values_match_the_definition(loan_experiment):
    model, rows, background = loan_experiment.model, loans(3, 1), loans(4, 2)
    expected = [by_definition(model, rows[[i]], background, "default.yes") for i in range(3)]
    found = tp.explain(model, rows, background=background)
    assert contributions(found, model.columns) == pytest.approx(np.array(expected), abs=1e-6)
    assert found["contrib_bias"][0] == pytest.approx(model.predict(background)["default.yes"].mean())


def test_sampled_values_are_near_the_exact_ones(loan_experiment):
    model, rows = loan_experiment.model, loans(30, 1)
    exact = contributions(tp.explain(model, rows, exact=True), model.columns)
    sampled = contributions(tp.explain(model, rows, samples=1), model.columns)
    assert 0 < np.abs(sampled - exact).sum() < 0.06 * np.abs(exact).sum()


@pytest.mark.parametrize("samples", [1, 10**5])
def test_values_sum_to_the_prediction_and_are_the_same_on_every_call_and_alone(loan_experiment, samples):
    model, rows = loan_experiment.model, loans(40, 1).with_columns(purpose=pl.Series(["boat", None] * 20))
    found = tp.explain(model, rows, samples=samples)
    assert totals(found) == pytest.approx(model.predict(rows)["default.yes"].to_numpy(), abs=1e-12)
    assert found.equals(tp.explain(loan_experiment.folder, rows, samples=samples))
    assert tp.explain(model, rows[[17]], samples=samples).row(0) == pytest.approx(found.row(17), abs=1e-6)


def test_the_background_is_made_up_but_like_the_training_rows(loan_experiment):
    model = loan_experiment.model
    real = {row.tobytes() for row in np.ascontiguousarray(model.schema.encode(loans(1500)).block)}
    assert not real & {row.tobytes() for row in model.sketches.typical}
    mean = model.predict(loans(1500))["default.yes"].mean()
    assert tp.explain(model, loans(1, 1))["contrib_bias"][0] == pytest.approx(mean, abs=0.04)

    x = np.random.default_rng(0).normal(size=(3000, 3)) @ [[1, -1, 0], [0, 0.2, 0], [0, 0, 1]]
    typical = typical_rows(x)
    assert np.corrcoef(typical.T)[0, 1:] == pytest.approx([-1, 0], abs=0.35)
    assert typical.std(axis=0) == pytest.approx(x.std(axis=0), abs=0.1)


def test_several_outputs_are_explained_one_or_all(two_targets):
    model, rows = two_targets
    predicted, likeliest = model.predict(rows), tp.explain(model, rows)
    assert likeliest["output"].to_list() == [f"band.{label}" for label in predicted["band"]]
    every = tp.explain(model, rows, output="all")
    assert len(every) == 4 * len(rows)
    assert totals(every) == pytest.approx([predicted[name][row] for row, name in every["row", "output"].rows()])
    assert totals(tp.explain(model, rows, output="mid")) == pytest.approx(predicted["band.mid"].to_numpy())
    with pytest.raises(tp.TabpilotError, match="no output 'prise'. Did you mean 'price'"):
        tp.explain(model, rows, output="prise")


def test_every_input_has_a_column_even_if_unused_or_named_bias(two_targets):
    found = tp.explain(*two_targets, output="price")
    assert found.columns == ["output", *(f"contrib_{name}" for name in ("x0", "x1", "bias_", "constant", "bias"))]
    assert not found["contrib_constant"].abs().sum()
    assert np.polyfit(two_targets[1]["x1"], found["contrib_x1"], 1)[0] == pytest.approx(100, rel=0.15)


def test_pandas_keeps_its_index_and_no_rows_give_no_rows(loan_experiment):
    frame = loans(3, 1).to_pandas().set_index("loan_id")
    assert tp.explain(loan_experiment, frame).index.equals(frame.index)
    assert tp.reasons(loan_experiment, frame).index.equals(frame.index)
    assert tp.reasons(loan_experiment, loans(3).head(0)).shape == (0, 6)


def test_reasons_put_the_largest_contributions_into_words(loan_experiment):
    row = loans(1, 1).with_columns(amount=90_000.0, income=40_000.0, purpose=pl.lit("home"))
    found = tp.explain(loan_experiment, row, reasons=2).row(0, named=True)
    points = f"{100 * found['contrib_amount']:.3g} percentage points"
    assert found["reason_1"] == f"amount is 90,000, which raises the chance that default is yes by {points}."
    lowering = tp.reasons(loan_experiment, row, 8, direction="down").row(0)
    assert "purpose" in lowering and lowering[-1] is None
    assert all("lowers" in reason for reason in lowering[::2] if reason)


def test_what_if_gives_both_predictions_and_shares_out_the_change(loan_experiment):
    model, row = loan_experiment.model, loans(1, 1).row(0, named=True)
    result = tp.what_if(model, row, {"Amount": "60000", "income": None, "loan_id": 7})
    assert result.before == pytest.approx(model.predict_row(row))
    assert result.after == pytest.approx(model.predict_row(row | {"amount": 60_000, "income": None}))
    assert set(result.effects["column"]) == {"amount", "income"}
    assert result.effects["effect"].sum() == pytest.approx(result.after["default.yes"] - result.before["default.yes"])
    assert "amount were 60,000" in result.verdict and "income were missing" in result._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: tp.what_if(m, loans(1), {"amont": 1}), "Did you mean 'amount'"),
        (lambda m: tp.what_if(m, loans(1), {"amount": "lots"}), "'amount' takes a number, and 'lots' is not"),
        (lambda m: tp.what_if(m, loans(2), {}), "one row, and this table has 2"),
        (lambda m: tp.explain(m, loans(1).drop("amount")), "lack columns .* 'amount'"),
        (lambda m: tp.explain(m, loans(1), background=loans(1).head(0)), "background has no rows"),
        (lambda m: tp.explain(m, loans(1), samples=0), "samples must be a whole number"),
        (lambda m: tp.reasons(m, loans(1), direction="upp"), "Did you mean 'up'"),
    ],
)
def test_mistakes_are_named(loan_experiment, call, message):
    with pytest.raises(tp.TabpilotError, match=message):
        call(loan_experiment.model)


def test_explaining_imports_no_more_than_scoring(loan_experiment):
    code = (
        "import sys, tabpilot as tp; from tabpilot.data.example import loans;"
        "tp.reasons(tp.load(sys.argv[1]), loans(2));"
        "print({'sklearn', 'jinja2', 'lightgbm', 'tabpilot.experiment', 'tabpilot.analysis'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, loan_experiment.folder], text=True).strip() == "set()"
