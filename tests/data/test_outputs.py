import zipfile
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.data.outputs import write_table

TEXTS = ["=1+1", "@SUM(A1)", "-A1", " +f(x)", "{=1}", "-1,5", "-", "a=b", "http://x"]
TABLE = pl.DataFrame({"=name": TEXTS, "n": -1.5, "day": date(2024, 1, 31), "long": 2**60 + 1})


def test_csv_escapes_only_what_a_spreadsheet_would_run_and_says_so(tmp_path):
    with pytest.warns(tp.TabpilotWarning, match="escaped-formula.*'=name'"):
        write_table(TABLE, tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written["'=name"].to_list() == [f"'{text}" for text in TEXTS[:4]] + TEXTS[4:]
    assert written["n"][0] == -1.5


def test_excel_gets_text_cells_and_parquet_the_exact_values(tmp_path):
    for name in ("out.xlsx", "out.parquet"):
        write_table(TABLE, tmp_path / name)
    assert b"<f" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert tp.read(tmp_path / "out.xlsx").rows() == [(text.strip(), *rest) for text, *rest in TABLE.rows()]
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), TABLE)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved, tmp_path):
    path = saved("old", "out.xlsx")
    with pytest.raises(tp.TabpilotError, match="32,767 characters"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), path)
    assert (path.read_text(), [*tmp_path.iterdir()]) == ("old", [path])


def test_predict_carries_input_columns_as_written_with_no_clash(loan_experiment, tmp_path):
    rows, out = loans(4).with_columns(loan_id=pl.lit("007")), tmp_path / "out.parquet"
    rows.write_csv(path := tmp_path / "rows.csv", separator=";")
    command = ["predict", str(loan_experiment.folder), str(path), "--separator", ";", "--out"]
    assert main([*command, str(out), "--include", "loan_id", "default"]) == 0
    carried = rows.select("loan_id", pl.col("default").alias("input.default"))
    assert_frame_equal(pl.read_parquet(out), carried.hstack(loan_experiment.model.predict(rows)))
    before = path.read_bytes()
    assert main([*command, str(path)]) == main([*command, str(tmp_path / "out.docx")]) == 2
    assert path.read_bytes() == before
