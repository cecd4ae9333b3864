import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.metrics.significance import same_shares
from tabpilot.scoring.sketches import Fingerprint, Sketch


@pytest.mark.parametrize(("size", "batches"), [(1, 40), (10, 40), (100, 40), (1000, 20), (30_000, 3)])
def test_unchanged_batches_of_any_size_rarely_alarm(loan_experiment, tmp_path, size, batches):
    results = [tp.monitor(loan_experiment.model, loans(size, 5 + i), tmp_path / "history") for i in range(batches)]
    assert np.mean([result.alarm for result in results]) <= 0.05
    assert results[-1].history["labelled"].to_list() == [size] * batches


@pytest.mark.parametrize("size", [2, 30, 3000])
def test_the_test_behind_an_alarm_holds_its_level_over_fresh_training_sets(size):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(400):
        sketch = Sketch.of("x", rng.exponential(size=200))
        p_values.append(same_shares(np.array(sketch.counts), sketch.count(rng.exponential(size=size)), True))
    assert np.mean(np.array(p_values) < 0.04) <= 0.04


@pytest.mark.parametrize(
    "change",
    [pl.col("amount") * 2, pl.when(pl.col("age") > 35).then("income"), pl.col("purpose").replace("car", "boat")],
)
def test_a_shifted_column_is_named_and_no_other(loan_experiment, change):
    result = tp.drift(loan_experiment.model, loans(400, 3).drop("default").with_columns(change))
    assert result.columns.filter("drifted")["column"].to_list() == [change.meta.output_name()]
    assert ("drift", (change.meta.output_name(),)) in {(finding.code, finding.columns) for finding in result.findings}


def test_ks_from_the_sketch_is_near_the_exact_one_and_predictions_drift_too(loan_experiment):
    rows = loans(2000, 3).with_columns(pl.col("amount") * 3)
    result, exact = tp.drift(loan_experiment.model, rows), stats.ks_2samp(loans(1500)["amount"], rows["amount"])
    assert result.columns["ks"][0] == pytest.approx(exact.statistic, abs=0.03)
    assert result.predictions.select("column", "drifted").rows() == [("default.yes", True)]


def test_later_dates_raise_no_alarm(loan_experiment):
    result = tp.drift(loan_experiment.model, loans(500, 3).with_columns(pl.col("applied").dt.offset_by("2y")))
    assert not result.columns["drifted"].any()
    assert "new-dates" in {finding.code for finding in result.findings}


def test_late_labels_replace_their_batch_and_worse_errors_alarm(loan_experiment, tmp_path):
    model, rows, history = loan_experiment.model, loans(500, 3), tmp_path / "history"
    assert not tp.monitor(model, rows.drop("default"), history, name="May").alarm
    result = tp.monitor(
        model, rows.with_columns(pl.col("default").replace({"yes": "no", "no": "yes"})), history, name="May"
    )
    assert result.history.select("batch", "labelled", "alarm").rows() == [("May", 500, True)]
    assert [finding.code for finding in result.findings] == ["performance-drop"]
    with pytest.raises(tp.TabpilotError, match="history of model"):
        tp.monitor(loan_experiment.model_for(0), rows, history)


def test_labels_are_found_under_a_respelt_name(loan_experiment, tmp_path):
    rows = loans(500, 3).with_columns(pl.col("default").replace({"yes": "no", "no": "yes"}))
    assert tp.monitor(loan_experiment.model, rows.rename({"default": "Default"}), tmp_path / "history").alarm


def test_a_batch_that_is_sent_again_keeps_its_place(loan_experiment, tmp_path):
    for name, scale in [("May", 1), ("June", 3), ("May", 1)]:
        rows = loans(300, 3).with_columns(pl.col("amount") * scale)
        result = tp.monitor(loan_experiment.model, rows, tmp_path / "history", name=name)
    assert result.history.select("batch", "alarm").rows() == [("May", False), ("June", True)]
    assert result.verdict.startswith("No alarm for batch May")


def test_an_alarm_exits_with_3(loan_experiment, tmp_path):
    loan_experiment.model.save(model := str(tmp_path / "loans.tabpilot"))
    loans(300, 3).write_csv(same := str(tmp_path / "same.csv"))
    loans(300, 3).with_columns(pl.col("amount") * 3).write_csv(shifted := str(tmp_path / "shifted.csv"))
    assert [main([command, model, data]) for command in ("drift", "monitor") for data in (same, shifted)] == [
        0,
        3,
        0,
        3,
    ]
    assert len((tmp_path / "loans.history.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize("levels", [2, 12, 60])
def test_rows_that_repeat_naturally_are_not_taken_for_training_rows(levels):
    blocks = np.random.default_rng(0).integers(levels, size=(60, 2, 1000, 3)).astype(np.float32)
    assert np.mean([Fingerprint.of(trained, 1000).overlap(fresh) > 0 for trained, fresh in blocks]) <= 0.05


def test_a_bin_is_named_by_both_of_its_edges(loan_experiment):
    rows = loans(600, seed=1).with_columns(age=45)
    result = tp.drift(loan_experiment.model, rows)
    bins = result.bins.filter(column="age")
    assert not any(label.startswith(("≤", "<")) for label in bins["bin"][1:])
    low, high = re.fullmatch(r"> (\S+) and ≤ (\S+)", label := bins.filter(now=1)["bin"].item()).groups()
    assert float(low) < 45 <= float(high) and any(label in finding.message for finding in result.findings)
