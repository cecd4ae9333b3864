import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import tabpilot as tp
from tabpilot.analysis.profile import profile_table
from tabpilot.cli import main
from tabpilot.data.example import loans

TABLE = loans(1000).with_columns(
    note=pl.col("default").replace({"yes": "<script>alert(1)</script>", "no": "[bold]\x1b[2J"}),
    spend=-pl.col("amount") * np.random.default_rng(1).lognormal(0, 0.3, 1000),
    age=pl.when(pl.int_range(1000) < 2).then(999).otherwise("age"),
)


@pytest.fixture(scope="module")
def profile():
    return tp.profile(TABLE, target="default")


def test_each_column_is_described(profile):
    columns = profile.columns
    kinds = [columns[name].kind for name in ("loan_id", "applied", "income", "purpose")]
    assert kinds == ["identifier", "date", "number", "category"]
    assert columns["income"].missing == pytest.approx(TABLE["income"].null_count() / 1000)
    assert columns["income"].summary["median"] == TABLE["income"].median()
    assert columns["applied"].summary["min"] == str(TABLE["applied"].min())
    assert columns["purpose"].commonest[0] == TABLE["purpose"].value_counts(sort=True).row(0)
    assert (columns["age"].outliers, sum(count for _, count in columns["age"].histogram)) == (2, 998)


def test_related_columns_are_found_and_unrelated_ones_are_not(profile):
    strengths = {(pair.one, pair.other): pair.strength for pair in profile.related}
    expected = spearmanr(TABLE["amount"], TABLE["spend"]).statistic
    assert strengths == {("default", "note"): pytest.approx(1), ("amount", "spend"): pytest.approx(expected)}


def test_the_target_has_its_balance_and_leaks(profile):
    assert profile.target.balance["yes"] == pytest.approx((TABLE["default"] == "yes").mean())
    assert profile.target.leaks == ["note"]
    assert tp.profile(TABLE.drop("note"), target="income").target.leaks == []


def test_duplicates_are_counted(profile):
    assert (profile.duplicates, tp.profile(pl.concat([TABLE, TABLE[:7]])).duplicates) == (0, 7)


def test_degenerate_columns_are_described(tmp_path):
    table = {
        "blank": [None] * 12,
        "same": [1.5] * 12,
        "wild": [float("inf")] * 12,
        "tags": [["a"]] * 12,
        "*": [True] * 12,
    }
    columns = tp.profile(table, report=tmp_path / "page.html").columns
    assert (columns["blank"].missing, columns["same"].histogram, columns["wild"].outliers) == (1, [(1.5, 12)], 12)


def test_the_users_text_stays_text_in_the_terminal_and_the_page(tmp_path, capsys):
    TABLE.write_csv(path := tmp_path / "rows.csv")
    assert main(["profile", str(path), "--target", "default", "--report", str(tmp_path / "page.html")]) == 0
    shown, page = capsys.readouterr().out, (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "[leak] Column 'note'" in shown
    assert "[bold]" in shown and "\x1b" not in shown
    assert "&lt;script&gt;alert(1)" in page and "<script>alert(1)" not in page
    assert main(["profile", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 1000
    assert main(["profile", str(path), "--report", str(path)]) == main(["profile", str(path), "--target", "x"]) == 2


@pytest.mark.parametrize("form", [list, ", ".join])
def test_a_target_of_tags_is_profiled_as_tags(form):
    lists = [["a"], ["a", "b"], ["c", "a"], ["b", "c"], ["a", "b", "c"]] * 60
    rows = {"tags": list(map(form, lists)), "tell": ["yes" if "b" in tags else "no" for tags in lists]}
    target = tp.profile(rows, "tags").target
    assert target.task.startswith("tagging") and target.leaks == ["tell"]
    assert target.balance == pytest.approx({"a": 0.8, "b": 0.6, "c": 0.6})


def test_corrected_kinds_are_profiled_as_training_takes_them():
    rows = {
        "date": [*map(str, range(45_000, 45_299)), "45123"],
        "size": ["1", "2", "large"] * 100,
        "tags": ["a", "a, b", "c, a", "b, c", "a, b, c"] * 60,
        "stars": [1, 2, 3] * 100,
    }
    kinds = {"date": "number", "size": "number", "tags": "category", "stars": "number"}
    found = profile_table(rows, "tags", kinds)
    noticed = {finding.code: finding.columns for finding in found.findings}
    assert "spreadsheet-dates" not in noticed and noticed["unreadable-value"] == ("size",)
    assert list(found.columns) == list(rows) and "a, b" in found.target.balance
    assert not profile_table(rows, "stars", kinds).target.balance
