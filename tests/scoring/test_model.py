import json
import pickle
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.data.example import loans

ROWS = loans(200, seed=5)


@pytest.fixture
def model(loan_experiment):
    return loan_experiment.model


def test_one_row_scores_as_it_does_in_a_batch(model):
    batch = model.predict(ROWS)
    assert batch.columns == ["default", "default.no", "default.yes"]
    for row, expected in zip(ROWS.head(40).to_dicts(), batch.to_dicts(), strict=False):
        assert model.predict_row(row) == pytest.approx(expected, abs=1e-5)


def test_pandas_comes_back_as_pandas_with_its_index_and_is_left_untouched(model):
    frame = ROWS.to_pandas().set_index(np.arange(200)[::-1] * 3)
    before = frame.copy()
    answers = model.predict(frame)
    assert answers.index.equals(frame.index) and frame.equals(before)
    np.testing.assert_array_equal(answers["default.yes"], model.predict(ROWS)["default.yes"])


def test_column_order_extra_columns_and_the_target_do_not_matter(model):
    expected = model.predict(ROWS)
    for rows in (ROWS[:, ::-1], ROWS.with_columns(extra=1), ROWS.drop("default", "loan_id")):
        assert_frame_equal(model.predict(rows), expected)


def test_absent_columns_are_listed(model):
    with pytest.raises(tp.TabpilotError, match="'income', 'amount'"):
        model.predict(ROWS.drop("income", "amount"))
    with pytest.raises(tp.TabpilotError, match="'amount'"):
        model.predict_row(ROWS.drop("amount").row(0, named=True))


def test_a_value_means_the_same_whatever_type_carries_it(model, tmp_path):
    expected = model.predict(ROWS)
    ROWS.write_csv(tmp_path / "rows.csv")
    other_types = ROWS.cast({"age": pl.Float32, "purpose": pl.Categorical, "applied": pl.Datetime})
    for rows in (tmp_path / "rows.csv", ROWS.cast(pl.String), other_types):
        assert_frame_equal(model.predict(rows), expected)


def test_an_unseen_category_is_scored_and_named_and_changes_no_other_row(model):
    rows = pl.concat([ROWS, ROWS.head(1).with_columns(purpose=pl.lit("yacht"))])
    with pytest.warns(tp.TabpilotWarning, match="'purpose'.*'yacht'"):
        answers = model.predict(rows)
    assert answers["default.yes"].is_finite().all()
    assert_frame_equal(answers.head(200), model.predict(ROWS))


def test_a_blank_is_missing_and_not_zero(model):
    blank, zero = (model.predict(ROWS.with_columns(income=value)) for value in (None, 0))
    assert blank["default.yes"].is_finite().all() and not blank.equals(zero)
    one_blank = ROWS.with_columns(age=ROWS["age"].scatter(0, None))
    assert_frame_equal(model.predict(one_blank)[1:], model.predict(ROWS)[1:])


def test_no_rows_give_no_predictions(model):
    assert model.predict(ROWS.clear()).shape == (0, 3)


def test_a_moved_model_scores_in_a_new_process_with_no_training_library(model, loan_experiment, tmp_path):
    shutil.copy(loan_experiment.folder / "model.tabpilot", tmp_path / "moved.tabpilot")
    ROWS.write_parquet(tmp_path / "rows.parquet")
    script = (
        "import sys, tabpilot as tp; print(tp.load('moved.tabpilot').predict('rows.parquet')['default.yes'].to_list());"
        "assert not {'lightgbm', 'sklearn', 'optuna', 'pandas', 'pydantic'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == pytest.approx(model.predict(ROWS)["default.yes"].to_list(), abs=1e-6)


def test_a_model_can_be_pickled_after_it_has_scored(model):
    assert_frame_equal(model.predict(ROWS), pickle.loads(pickle.dumps(model)).predict(ROWS))


def test_a_newer_format_is_refused_with_both_versions(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.tabpilot", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99, "tabpilot": "9.0"}))
    with pytest.raises(tp.TabpilotError, match=r"format 99.*format 2\b"):
        tp.load(tmp_path / "new.tabpilot")


@pytest.mark.parametrize("damage", ["cut short", "flipped", "not a zip"])
def test_a_damaged_file_is_refused(loan_experiment, tmp_path, damage):
    whole = (loan_experiment.folder / "model.tabpilot").read_bytes()
    member = max(zipfile.ZipFile(loan_experiment.folder / "model.tabpilot").infolist(), key=lambda m: m.compress_size)
    at = member.header_offset + member.compress_size // 2
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    (tmp_path / "bad").write_bytes({"cut short": whole[:-200], "flipped": flipped, "not a zip": b"a,b\n"}[damage])
    with pytest.raises(tp.TabpilotError, match="damaged"):
        tp.load(tmp_path / "bad")


def test_the_file_holds_only_the_members_and_the_run_leaves_no_scratch(model, loan_experiment):
    members = [node for node in model.graph.nodes if node.outputs[0].startswith("\0trial")]
    assert len(members) == (loan_experiment.leaderboard["weight"] > 0).sum() < len(loan_experiment.leaderboard)
    assert not [path for path in loan_experiment.folder.rglob("*") if path.name.startswith((".", "scratch"))]
    assert loan_experiment.record["model_bytes"] == (loan_experiment.folder / "model.tabpilot").stat().st_size
    assert loan_experiment.record["row_microseconds"] > 0


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tabpilot", "--help"]
    imported = set(re.findall(r"\| +(\w+)", subprocess.run(command, capture_output=True, text=True, check=True).stderr))
    assert "argparse" in imported and not imported & {"numpy", "polars", "numba"}


def test_whether_na_is_missing_does_not_depend_on_the_other_rows(model):
    alone = ROWS.head(1).with_columns(purpose=pl.lit("NA"))
    with pytest.warns(tp.TabpilotWarning, match="'USA'"):
        together = model.predict(pl.concat([alone, alone.with_columns(purpose=pl.lit("USA"))]))
    assert_frame_equal(together.head(1), model.predict(alone.with_columns(purpose=None)), check_exact=True)
