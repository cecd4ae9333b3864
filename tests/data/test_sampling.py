"""A file too large to hold is sampled as it is read."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables import finding, numbers, with_target

from tabpilot.data import sampling
from tabpilot.data.parts import Spool
from tabpilot.data.sources import Source, load_table
from tabpilot.experiment import tables


def at_most(rows):
    return lambda first: sampling.Cap(rows, "no more are wanted")


@pytest.fixture(params=["csv", "parquet"])
def file(request, tmp_path, monkeypatch):
    """Sorted by class, with five rows of a third at the very end."""
    monkeypatch.setattr(sampling, "_BATCH_BYTES", 100_000)
    table, _ = numbers(40_000)
    labels = np.repeat(["a", "b", "rare"], [30_000, 9_995, 5])
    path = tmp_path / f"rows.{request.param}"
    getattr(table.with_row_index("line").with_columns(Y=pl.Series(labels)), f"write_{request.param}")(path)
    return path


def test_the_sample_is_even_in_order_and_holds_the_rare_class(file):
    sample = sampling.read_sample(Source(file), ["y"], at_most(4000), 0, [])
    counts = dict(sample.table["y"].value_counts().iter_rows())
    assert (len(sample.table), sample.total, sample.counters) == (4000, 40_000, ["line"])
    assert counts["rare"] == 5 and counts["b"] == pytest.approx(1000, rel=0.1)
    assert sample.table["line"].cast(int).is_sorted()


def test_a_file_that_fits_is_read_as_it_would_be_whole(file):
    assert_frame_equal(sampling.read_sample(Source(file), ["Y"], at_most(10**6), 0, []).table, load_table(file))


def test_a_run_reports_the_sample_and_does_not_learn_the_row_number(file, train, monkeypatch):
    monkeypatch.setattr(tables, "_LARGE_BYTES", 1000)
    experiment = train(file, models="linear", transformers=[])
    message = finding(experiment, "sampled").message
    assert "10,000 of 40,000 rows was taken as the file was read, because accuracy is 1" in message
    assert finding(experiment, "identifier").columns == ("line",) and "y.rare" in experiment.holdout_predictions


def test_a_target_of_counts_is_sampled_without_favouring_its_rare_values(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_BATCH_BYTES", 20_000)
    counts = np.sort(np.random.default_rng(0).lognormal(1, 1.2, 60_000).astype(int))
    pl.DataFrame({"y": counts}).write_parquet(tmp_path / "rows.parquet")
    sample = sampling.read_sample(Source(tmp_path / "rows.parquet"), ["y"], at_most(4000), 0, []).table
    assert sample["y"].mean() == pytest.approx(counts.mean(), rel=0.1) and len(sample) > 3700


def test_a_sample_does_not_keep_the_text_of_the_other_rows(tmp_path):
    notes = [None if i % 7 == 0 else f"a note too long to be stored in line, number {i}" for i in range(50_000)]
    pl.DataFrame({"note": notes, "y": np.arange(50_000)}).write_parquet(tmp_path / "rows.parquet")
    sample = sampling.read_sample(Source(tmp_path / "rows.parquet"), ["y"], at_most(500), 0, []).table
    assert sample["note"].to_list() == [notes[i] for i in sample["y"]]
    assert sample["note"].to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size() < 100_000


def test_a_parquet_file_is_not_copied_to_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_BATCH_BYTES", 20_000)
    monkeypatch.setattr(Spool, "_put_aside", lambda spool: pytest.fail("A part was written."))
    pl.DataFrame({"y": np.arange(50_000)}).write_parquet(tmp_path / "rows.parquet")
    assert sampling.read_sample(Source(tmp_path / "rows.parquet"), ["y"], at_most(500), 0, []).total == 50_000


@pytest.mark.parametrize("count", [0, 3000])
def test_one_column_settles_how_another_is_read(tmp_path, monkeypatch, count):
    monkeypatch.setattr(sampling, "_BATCH_BYTES", 10_000)
    (path := tmp_path / "rows.csv").write_text("y;rate;price\n" + "a;0,5;1,234\n" * count)
    sample = sampling.read_sample(Source(path), ["y"], at_most(500), 0, [])
    assert (sample.total, sample.table["price"].to_list()) == (count, ["1.234"] * min(count, 500))


def test_dates_may_show_their_order_only_after_the_first_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_BATCH_BYTES", 10_000)
    (path := tmp_path / "rows.csv").write_text("y,day\n" + "a,01/02/2024\n" * 3000 + "b,13/02/2024\n" * 3000)
    sample = sampling.read_sample(Source(path), ["y"], at_most(500), 0, []).table
    assert set(sample["day"]) == {"01/02/2024", "13/02/2024"}


def test_a_target_with_commas_is_read_by_the_decimal_setting(saved):
    sample = sampling.read_sample(
        Source(saved("x,y\n" + 'a,"152,000"\n' * 900), decimal="."), ["y"], at_most(500), 0, []
    )
    assert set(sample.table["y"]) == {"152000"}


@pytest.mark.parametrize("large_bytes", [1000, 1e9], ids=["as it is read", "in memory"])
def test_a_sample_does_not_make_a_rare_class_likelier(train, monkeypatch, tmp_path, large_bytes):
    monkeypatch.setattr(tables, "_LARGE_BYTES", large_bytes)
    table, _ = numbers(200_000, 2)
    with_target(table, np.arange(200_000) % 5000 == 0).write_parquet(tmp_path / "rows.parquet")
    experiment = train(tmp_path / "rows.parquet", models="linear", transformers=[])
    assert experiment.model.predict(table[:5000])["y.True"].mean() == pytest.approx(1 / 5000, rel=0.5)
    assert experiment.model.about["inputs"] == ("x0", "x1")
