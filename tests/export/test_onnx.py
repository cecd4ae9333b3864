import re
import sys
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import onnx
import polars as pl
import pytest
from manual import run_page
from tables import numbers
from unlabelled import customers

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.export.onnx.agreement import compare, open_session
from tabpilot.export.onnx.registry import CONVERTERS
from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.steps import Blend, Select


@pytest.fixture(scope="module")
def model(loan_experiment):
    return loan_experiment.model


@pytest.fixture(scope="module")
def exported(loan_experiment, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "loans.onnx"
    assert main(["export", str(loan_experiment.folder), "--onnx", str(path)]) == 0
    return path


def assert_agrees(model, path, rows):
    onnx.checker.check_model(path, full_check=True)
    session = open_session(path)
    agreement = compare(session, model, rows)
    assert agreement.difference < 1e-4 and not agreement.other_labels
    return [port.name for port in session.get_inputs()], [port.name for port in session.get_outputs()]


def test_the_graph_takes_the_models_columns_and_gives_those_of_predict(model, exported):
    rows = loans(500, seed=1)
    assert assert_agrees(model, exported, rows) == (model.columns, model.predict(rows).columns)


def test_blanks_unseen_levels_and_other_spellings_are_read_as_the_model_reads_them(model, exported):
    spellings = ["", "N/A", "null", "NA", "yacht", "HOME", "Business"]
    rows = loans(len(spellings), seed=1).with_columns(purpose=pl.Series(spellings), income=float("inf"), applied=None)
    assert "purpose" in model.columns
    assert_agrees(model, exported, rows)


def test_no_rows_get_no_answers(model, exported):
    assert {len(answer) for answer in open_session(exported).run(None, tp.onnx_inputs(model, loans().head(0)))} == {0}


@pytest.fixture(scope="module")
def awkward():
    table, rng = numbers(400, 2)
    hours = rng.integers(-9000, 9000, 400).tolist()
    when = pl.Series([datetime(1970, 1, 1) + timedelta(hours=h, microseconds=h) for h in hours])
    return table.select(
        pl.col("x0").alias("amount.lower"),
        pl.col("x1").alias("_1_1"),
        when=when.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        stamp=pl.Series(1.7e9 + rng.integers(50, size=400)),
        note=pl.Series([" ".join(["цена"] * size) for size in rng.integers(1, 30, 400)]),
        code=pl.Series(rng.choice([7, 30, 500], 400)),
    ).with_columns(
        signal=pl.sum_horizontal(
            pl.nth(0, 1),
            pl.col("when").dt.hour() / 8,
            (pl.col("stamp") - 1.7e9) / 20,
            pl.col("note").str.len_chars() / 50,
            pl.col("code") == 30,
        )
    )


SIGNAL = pl.col("signal")
TARGETS = {
    "truth": ({"y": SIGNAL > 4}, {}),
    "numbered classes": ({"y": (SIGNAL // 2).clip(1, 3).cast(pl.Int8)}, {"task": "multiclass"}),
    "rare class": (
        {"y": (SIGNAL + pl.int_range(400) % 5 > 3).cast(pl.Int8) + (SIGNAL > 4)},
        {"task": "multiclass", "metric": "balanced_accuracy"},
    ),
    "logged amount": ({"amount": (SIGNAL / 2).exp()}, {"metric": "rmsle"}),
    "two targets": ({"y": SIGNAL - 5, "z": (SIGNAL > 4).cast(pl.Float64)}, {}),
    "tags": ({"y": pl.when(SIGNAL > 5).then(pl.lit("a;b")).when(SIGNAL > 3).then(pl.lit("b"))}, {"task": "multilabel"}),
}


@pytest.mark.parametrize("case", TARGETS)
def test_every_kind_of_column_and_target_agrees(train, awkward, case, tmp_path):
    targets, settings = TARGETS[case]
    table, kinds = awkward.with_columns(**targets).drop("signal"), {"note": "text", "code": "category"}
    if "amount" in targets:
        table = table.rename({"amount": "y", "amount.lower": "y.lower"})
    target = ["y", "z"] if "z" in targets else "y"
    model = train(table, target, models=["linear"], transformers=[], column_kinds=kinds, **settings).model
    assert {column.kind for column in model.schema.columns} == {"number", "date", "text", "category"}
    tp.export_onnx(model, tmp_path / "model.onnx")
    inputs, _ = assert_agrees(model, tmp_path / "model.onnx", table)
    assert ("input.y.lower" in inputs) == ("amount" in targets)


def test_what_cannot_be_exported_is_named(model, custom_model, tmp_path):
    class Shuffle(Select):
        pass

    node = Node(Shuffle(np.arange(1)), ("income",), ("shuffled",))
    for refused, words in [
        (custom_model, "the custom recipe 'Ridge'"),
        (replace(model, graph=Graph((node,), node.outputs)), "the step Shuffle on 'income'"),
    ]:
        with pytest.raises(tp.TabpilotError, match=words):
            tp.export_onnx(refused, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_gives_other_answers_is_not_written(model, tmp_path, monkeypatch):
    right = CONVERTERS[Blend]
    monkeypatch.setitem(CONVERTERS, Blend, lambda step, x: right(step, x) * 0.999)
    with pytest.raises(tp.TabpilotError, match="does not agree"):
        tp.export_onnx(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(tp.TabpilotError, match=re.escape('pip install ".[onnx]"')):
        tp.export_onnx(model, tmp_path / "model.onnx")


def test_the_model_is_never_overwritten(model, tmp_path, capsys):
    model.save(file := tmp_path / "model.tabpilot")
    for source in (file, tmp_path):
        assert main(["export", str(source), "--onnx", str(file)]) == 2 and "overwrite" in capsys.readouterr().err


def test_an_export_never_replaces_the_model(model, tmp_path):
    model.save(file := tmp_path / "loans.tabpilot")
    with pytest.raises(tp.TabpilotError, match="overwrite"):
        tp.export_onnx(file, file)


def test_the_guides_example_runs(model, tmp_path):
    model.save(tmp_path / "loans.tabpilot")
    names, _ = run_page("docs/exporting.md", tmp_path)
    row = {"applied": "2025-03-05", "income": None, "amount": 9000, "age": 31, "late_payments": 2}
    expected = model.predict_row(row | {"purpose": "car", "branch": "B07"})
    assert names["chances"][0] == pytest.approx(expected["default.yes"], rel=1e-4)


@pytest.mark.parametrize(("task", "accuracy"), [("clustering", 1), ("anomaly", 3)])
def test_models_without_a_target_agree(train, task, accuracy, tmp_path):
    table = customers(np.random.default_rng(0), 400)[0]
    model = train(table, None, task=task, accuracy=accuracy).model
    tp.export_onnx(model, tmp_path / "model.onnx")
    assert assert_agrees(model, tmp_path / "model.onnx", table)[1] == model.predict(table).columns
