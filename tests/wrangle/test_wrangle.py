import hashlib
import json
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans

GAPPY = pl.DataFrame(
    {"n": [1, None, 2, 2, 9], "c": ["a", "N/A", "b", "b", None], "d": [date(2024, 1, 1), None, *[date(2024, 1, 2)] * 3]}
)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "sales.csv").write_text("zip;amount\n007;1,5\n007;2,5\n010;4,0\n")
    (tmp_path / "towns.csv").write_text("zip,town\n007,Aa\n010,Bb\n")
    return tmp_path / "sales.csv", tmp_path / "towns.csv"


def test_sql_joins_and_aggregates_and_the_result_records_its_origin(files, tmp_path):
    query = "select town, sum(amount) as total from data join towns using (zip) group by town order by town"
    before = [path.read_bytes() for path in files]
    result = tp.wrangle(files[0], sql=query, tables={"towns": files[1]}, out=tmp_path / "new.parquet")
    assert tp.read(result).rows() == tp.read(tmp_path / "new.parquet").rows() == [("Aa", 4.0), ("Bb", 4.0)]
    record = json.loads((tmp_path / "new.parquet.lineage.json").read_text())
    assert record["steps"] == [{"sql": query}]
    assert record["sources"]["towns"]["sha256"] == {str(files[1]): hashlib.sha256(before[1]).hexdigest()}
    assert [path.read_bytes() for path in files] == before


@pytest.mark.parametrize(
    "code",
    [
        "df = df.filter(pl.col('n') > 1)",
        "least = 2\ndf.filter(pl.col('n') >= least)",
        "    if len(df):\n        return df.lazy().filter(pl.col('n') > 1)",
        "df = tables['data'].filter(pl.col('n') > 1)\nprint(len(df))",
        lambda table: table.to_pandas().query("n > 1"),
    ],
)
def test_live_code_gives_its_table_in_any_natural_way(code):
    assert tp.wrangle(GAPPY, code).table["n"].to_list() == [2, 2, 9]


def test_code_that_works_in_place_leaves_the_source_alone():
    for source in (pl.DataFrame({"n": [1]}), pd.DataFrame({"n": [1]})):
        assert tp.wrangle(source, "df[0, 'n'] = 5").table.item() == 5
        assert source["n"][0] == 1


def test_a_function_can_make_several_tables_from_nothing(tmp_path):
    result = tp.wrangle(code=lambda _: {"train": GAPPY[:3], "../test": GAPPY[3:]}, out=tmp_path / "new.parquet")
    assert [(path.parent, len(tp.read(path))) for path in result.files] == [(tmp_path, 3), (tmp_path, 2)]
    with pytest.raises(tp.TabpilotError, match="has the tables 'train'"):
        _ = result.table


def test_duplicates_and_blanks_are_dropped_without_code():
    assert tp.wrangle(GAPPY, drop_duplicates=True).table["n"].to_list() == [1, None, 2, 9]
    assert tp.wrangle(GAPPY, drop_duplicates="d").table["n"].to_list() == [1, None, 2]
    assert tp.wrangle(GAPPY, drop_missing=True).table["n"].to_list() == [1, 2, 2]
    assert tp.wrangle(GAPPY, drop_missing=["n"]).table["n"].to_list() == [1, 2, 2, 9]


@pytest.mark.parametrize(
    ("fill", "second_row"),
    [
        ("mean", (3.5, "N/A", None)),
        ("mode", (2, "b", date(2024, 1, 2))),
        ("previous", (1, "a", date(2024, 1, 1))),
        (0, (0, "N/A", None)),
        ({"n": "median", "c": "other", "d": "2020-05-06"}, (2, "other", date(2020, 5, 6))),
        ({"n": "0.5"}, (0.5, "N/A", None)),
    ],
)
def test_blanks_are_filled_without_code(fill, second_row):
    table = tp.wrangle(GAPPY, fill_missing=fill).table
    assert (table.row(0), table.row(1)) == (GAPPY.row(0), second_row)


def test_a_stray_word_among_numbers_is_not_lost(tmp_path):
    (path := tmp_path / "rows.csv").write_text("\n".join(["n", *map(str, range(99)), "about 7"]))
    assert tp.wrangle(path).table["n"][-1] == "about 7"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"code": "x = 1\ndf['absent']"}, "line 2: ColumnNotFoundError"),
        ({"code": "df = ("}, "mistake in line 1"),
        ({"code": "len(df)"}, "gave int"),
        ({"sql": "select absent from data"}, "absent"),
        ({"sql": "select 1; select 2"}, "one SELECT"),
        ({"sql": "select * from data a join data b on a.n = b.n"}, "More than one column is named"),
        ({"fill_missing": {"c": "mean"}}, "'c', of type String, cannot be filled with 'mean'"),
        ({"drop_missing": ["m"]}, "no column 'm'"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(tp.TabpilotError, match=message):
        tp.wrangle(GAPPY, **given)


def test_neither_sql_nor_out_can_reach_a_source_file(files):
    before = files[0].read_bytes()
    for given in (
        {"sql": f"select * from read_csv('{files[1]}')"},
        {"sql": f"copy data to '{files[0]}'"},
        {"out": files[0]},
    ):
        with pytest.raises(tp.TabpilotError, match=r"not files|one SELECT|overwrite an input"):
            tp.wrangle(files[0], **given)
    assert files[0].read_bytes() == before


def test_the_command_line_joins_and_cleans(files, capsys):
    query = "select town, null::int as n from data join t using (zip) order by 1"
    options = ["--sql", query, "--drop-duplicates", "--fill-missing", "n=0"]
    assert main(["wrangle", str(files[0]), f"t={files[1]}", *options]) == 0
    assert capsys.readouterr().out == "town,n\nAa,0\nBb,0\n"


def test_a_data_recipe_runs_from_the_command_line_and_is_recorded(tmp_path):
    loans(200).write_csv(tmp_path / "loans.csv")
    recipe = Path(__file__).parents[2] / "examples/recipes/by_year.py"
    assert (
        main(["wrangle", str(tmp_path / "loans.csv"), "--recipe", str(recipe), "--out", f"{tmp_path}/l.parquet"]) == 0
    )
    earlier, latest = (pl.read_parquet(tmp_path / f"l-{name}.parquet") for name in ("earlier", "latest"))
    assert len(earlier) + len(latest) == 200 and earlier["applied"].max() < latest["applied"].min()
    assert "by_year.py" in (tmp_path / "l-latest.parquet.lineage.json").read_text()
