"""A file scored a batch at a time gives exactly what it gives when read whole."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.batches import read_batches
from tabpilot.data.outputs import with_input_columns
from tabpilot.data.sources import as_source, load_table
from tabpilot.scoring.feed import Stretch
from tabpilot.scoring.streaming import predict_file

BATCH = 16_000
ROW = pl.int_range(pl.len())


def from_row(start, value, name):
    return pl.when(start <= ROW).then(value).otherwise(pl.col(name).cast(str)).alias(name)


def late_decimal_comma(rows):
    """All but the last row could be thousands."""
    doubtful = ((ROW % 9 + 1).cast(str) + ",125").alias("a")
    rows = rows.with_columns(doubtful, c=None)
    return rows.with_columns(from_row(2499, pl.lit("0,5"), "a")).write_csv(separator=";")


def late_day_first(rows):
    """Training had the month first, and only the last row shows that this file has not."""
    rows = rows.with_columns(day=(ROW % 12 + 1).cast(str) + "/03/2024")
    return rows.with_columns(from_row(2499, pl.lit("25/03/2024"), "day")).write_csv()


def settled_by_other_columns(rows):
    day = (ROW % 12 + 1).cast(str) + "/03/2024"
    rows = rows.with_columns(a=(ROW % 9 + 1).cast(str) + ".125", day=day, paid=day, fee=pl.lit("2,5"))
    return rows.with_columns(from_row(2499, pl.lit("25/03/2024"), "paid")).write_csv(separator=";")


def with_lines_around(rows):
    header, *lines = rows.write_csv().splitlines()
    total = f",{rows['b'].sum()},,Total,"
    body = [*lines[:700], header, *[",,,,"] * 5000, *lines[700:], total, *[""] * 20_000, "Source: us"]
    return "\r\n".join(["A title", "", header, *body])


TEXTS = {
    "plain": lambda rows: rows.write_csv(),
    "late decimal comma": late_decimal_comma,
    "late day first": late_day_first,
    "settled by other columns": settled_by_other_columns,
    "lines around": with_lines_around,
    "words only late": lambda rows: rows.with_columns(from_row(2000, pl.lit("yes"), "b")).write_csv(),
    "odd levels": lambda rows: rows.with_columns(from_row(900, pl.lit("K") + (ROW % 11).cast(str), "kind")).write_csv(),
    "line ends in cells": lambda rows: rows.with_columns(note=pl.lit('a\n"b",\n\nc')).write_csv(),
    "late stray quote": lambda rows: rows.with_columns(note=pl.lit("x")).write_csv() + '1,1,1,k1,2024-01-01,5" pipe\n',
    "short lines": lambda rows: re.sub(r",2024-03-0\d", "", rows.write_csv()),
    "late nameless column": lambda rows: rows.write_csv().replace("\n", ",\n")[:-1] + "x",
    "a column named *": lambda rows: rows.with_columns(pl.col("kind").alias("star")).write_csv().replace("star", "*"),
    "old line ends": lambda rows: rows.write_csv().replace("\n", "\r"),
    "json lines": lambda rows: rows.write_ndjson() + '{"a": "1,5", "extra": {"x": NaN}}\n',
}


def assert_as_if_whole(model, path):
    expected_findings, out = [], path.with_name("out.parquet")
    table = load_table(path, expected_findings)
    predictions, noticed = model.score_table(table)
    findings = predict_file(model, path, out, include=[], batch_bytes=BATCH)
    expected = with_input_columns(model.tabulate(predictions), table, table.columns)
    assert_frame_equal(pl.read_parquet(out), expected, check_exact=True)
    assert {one for one in findings if one.code != "broken-feed"} == {*expected_findings, *noticed}
    assert max(batch.rows for batch in read_batches(as_source(path), (), [], BATCH)) < table.height / 2


@pytest.mark.parametrize("form", TEXTS)
def test_text(every_step, plain_rows, tmp_path, form):
    (tmp_path / "rows").write_bytes(TEXTS[form](plain_rows).encode())
    assert_as_if_whole(every_step, tmp_path / "rows")


def test_other_formats(every_step, plain_rows, tmp_path):
    plain_rows.cast({"kind": pl.Categorical}).write_parquet(tmp_path / "rows.parquet")
    plain_rows.write_ipc(tmp_path / "rows.arrow")
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(plain_rows.write_csv().encode("utf-16")))
    (tmp_path / "folder").mkdir()
    plain_rows.cast({"b": pl.Int8}).write_parquet(tmp_path / "folder/1.parquet")
    plain_rows[:, ::-1].write_csv(tmp_path / "folder/2.csv")
    for name in ("rows.parquet", "rows.arrow", "rows.csv.gz", "folder"):
        assert_as_if_whole(every_step, tmp_path / name)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("count", [0, 700])
def test_an_output_has_one_header_and_every_row(every_step, plain_rows, tmp_path, name, count):
    plain_rows[:count].write_csv(tmp_path / "rows.csv")
    predict_file(every_step, tmp_path / "rows.csv", tmp_path / name, batch_bytes=4000)
    expected = every_step.predict(plain_rows[:count])
    assert_frame_equal(load_table(tmp_path / name).cast(expected.schema), expected)


def test_a_late_error_leaves_the_old_output_and_no_scratch(every_step, plain_rows, tmp_path):
    rows = plain_rows.with_columns(a=1, b=2, c=None)
    rows.with_columns(from_row(2400, pl.lit("1,125"), "b")).write_csv(tmp_path / "rows.csv")
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(tp.TabpilotError, match="decimals or thousands"):
        predict_file(every_step, tmp_path / "rows.csv", tmp_path / "out.csv", batch_bytes=BATCH)
    assert (tmp_path / "out.csv").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [("a", None, "is blank"), ("day", "soon", "is unreadable"), ("kind", "new", "has a value not seen in training")],
)
@pytest.mark.parametrize("start", [0, 2200])
def test_a_broken_feed_is_located(every_step, plain_rows, tmp_path, name, value, said, start):
    plain_rows.with_columns(from_row(start, pl.lit(value), name)).write_csv(tmp_path / "rows.csv")
    findings = predict_file(every_step, tmp_path / "rows.csv", tmp_path / "out.csv", batch_bytes=BATCH)
    (broken,) = (finding for finding in findings if finding.code == "broken-feed")
    assert f"{name!r} {said} in {2500 - start:,} of rows {start + 1:,} to 2,500" in broken.message


def test_usual_blanks_in_one_place_and_a_few_strays_are_no_broken_feed(every_step, plain_rows, tmp_path):
    rows = plain_rows.sort("c").with_columns(from_row(2490, pl.lit("new"), "kind"))
    findings = predict_file(every_step, rows, tmp_path / "out.csv", strict=True)
    assert [finding.code for finding in findings] == ["unseen-category"] and (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("usual", [0, 0.02, 0.3, 0.9])
def test_chance_raises_no_alarm_and_batches_do_not_move_a_stretch(usual):
    rng = np.random.default_rng(0)
    for rows in [5, 30, 200, 5000] * 25:
        faults, whole, parted = rng.random(rows) < usual, Stretch(usual), Stretch(usual)
        whole.add(faults)
        for part in np.array_split(faults, 7):
            parted.add(part)
        assert not whole.is_broken and (whole.start, whole.end) == (parted.start, parted.end)


def test_strict_fails_on_a_broken_feed_and_writes_nothing(every_step, plain_rows, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    every_step.save("model")
    plain_rows.with_columns(from_row(1000, None, "a")).write_csv("rows.csv")
    assert main(["predict", "model", "rows.csv", "--out", "out.csv", "--strict"]) == 3
    assert "broken-feed" in capsys.readouterr().err and not Path("out.csv").exists()
    assert main(["predict", "model", "rows.csv", "--out", "out.csv"]) == 0
    assert "broken-feed" in capsys.readouterr().err and len(pl.read_csv("out.csv")) == 2500


def test_a_closed_pipe_ends_the_command_quietly(every_step, plain_rows, tmp_path):
    every_step.save(tmp_path / "model")
    pl.concat([plain_rows] * 30).write_csv(tmp_path / "rows.csv")
    command = [sys.executable, "-m", "tabpilot", "predict", "model", "rows.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"y,y.1")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
