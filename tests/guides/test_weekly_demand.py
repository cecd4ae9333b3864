from datetime import date

import polars as pl
import pytest
from manual import run_page
from polars.testing import assert_frame_equal


@pytest.mark.filterwarnings("always::tabpilot.TabpilotWarning")
def test_the_guide_runs_and_says_what_happens(tmp_path):
    names, printed = run_page("docs/guides/weekly-demand.md", tmp_path)
    first, second, check = names["first"], names["second"], names["check"].metrics
    assert all(text in printed for text in ["Period: 1 week", "never below zero", "Note: [rows-dropped]"])
    for name, ours in [("forecast-17.csv", first), ("forecast-18.csv", second)]:
        assert_frame_equal(pl.read_csv(tmp_path / name, try_parse_dates=True), ours)
    assert (first["week"].min(), second["week"].min()) == (date(2026, 4, 20), date(2026, 4, 27))
    assert len(first) == len(second) == 7 * 5 * 8 and "S07" not in first["shop"] and first["units.lower"].min() == 0
    assert check["mae"] < 0.7 * check["naive_mae"] and 0.85 < check["coverage"] < 0.97
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ["wape", "coverage", "Backtests", "Error by series", "Findings"])
