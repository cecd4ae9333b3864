import gzip
import io
import subprocess
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import pytest
import xlsxwriter

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.data.limits import LARGEST_CELL, MOST_COLUMNS
from tabpilot.data.sources import load_table


def loaded(source, **options):
    findings = []
    return load_table(source, findings, **options), " ".join(map(str, findings))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", [(1.5, 2.5), (3.5, 4.5)]),
        ("a;b\n1.234;2,5\n2.345;4,5\n", [(1234, 2.5), (2345, 4.5)]),
        ('a,b\n"1,234",2.5\n"2,345",4.5\n', [(1234, 2.5), (2345, 4.5)]),
        ("a,b\n01/02/2024,13/02/2024\n", [(date(2024, 2, 1), date(2024, 2, 13))]),
        ("a,b\n1,x|y|z\n2,u;v;w\n", [(1, "x|y|z"), (2, "u;v;w")]),
        ('a,b\n1,5" nail\n2,x\n3,6" nail\n', [(1, '5" nail'), (2, "x"), (3, '6" nail')]),
        ('a, b\n1, "x, y"\n', [(1, "x, y")]),
        ('a,b\n1,"two\nlines"\n', [(1, "two\nlines")]),
        ("a\n1\n\n3\n\n", [(1,), (None,), (3,)]),
        ("a\nhello there\nwell; fine\nbye\n", [("hello there",), ("well; fine",), ("bye",)]),
        ("a,b\nx,1\ny,2\nTotal,7\n", [("x", 1), ("y", 2), ("Total", 7)]),
        ("a,b\nx,1\ny,2\nTotal,3\n(2 rows)\n", [("x", 1), ("y", 2)]),
        ("a,b,c\nx7,1,2\n\nMade by us\n", [("x7", 1, 2)]),
        ("a,b,c\nx,1,2\ny,2,2\nTotal,3,4\n\nMade by us\n", [("x", 1, 2), ("y", 2, 2)]),
        ("a,b,c\nx7,1,2\n\nAB 12,,\n", [("x7", 1, 2), ("AB 12", None, None)]),
        ("a,b,c\nx7,1,2\n\nNew York,,\n", [("x7", 1, 2), ("New York", None, None)]),
        ("a,b,c\nParis,1,2\n\nRio de Janeiro,,\n", [("Paris", 1, 2), ("Rio de Janeiro", None, None)]),
        (
            "a,b,c\n2024-02-01 09:00,1,2\n,,\n2024-02-01 10:00,,\n",
            [(datetime(2024, 2, 1, 9), 1, 2), (datetime(2024, 2, 1, 10), None, None)],
        ),
        ("a,b,c\nx,1,2\nNew York,,\n", [("x", 1, 2), ("New York", None, None)]),
        ("a,b,c\nSan Jose,,\n\nNew York,,\n", [("San Jose", None, None), ("New York", None, None)]),
        ("a,b\n", []),
    ],
)
@pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")
def test_small_files_are_read_as_meant(saved, content, rows):
    table = tp.read(saved(content))
    assert (table.columns[0], table.rows()) == ("a", rows)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",a,b\n0,1,2\n", ["Unnamed: 0", "a", "b"]),
        ("a,,b\nx,y,z\nu,v,w\n", ["a", "Unnamed: 1", "b"]),
        ("a,,b\nx,2,z\nu,1,w\n", ["a", "Unnamed: 1", "b"]),
        ("shop,2023,2024\nx,1,2\n", ["shop", "2023", "2024"]),
        ("Person,,Money,\nname,age,in,out\nx,1,2,3\n", ["name", "age", "in", "out"]),
    ],
)
def test_the_header_is_found(saved, content, names):
    assert loaded(saved(content))[0].columns == names


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("Title\n\na,b\n1,2\n", "lines 1, 2 skipped: above the column names"),
        ("Title\na,b\n1,2\n\n3,4\n", "line 4 skipped: empty"),
        ('a,b,c\n1,"2,0",3\n4,5\n', "fewer values than there are columns (first: line 3)"),
        ("a,b\n1,café\n".encode("cp1252"), "read as cp1252"),
    ],
)
def test_the_user_is_told_where(saved, content, told):
    assert told in loaded(saved(content))[1]


@pytest.mark.parametrize(
    ("ending", "last"),
    [("", (2999.25, "x")), ("\n,\n", (2999.25, "x")), ("NA,y\n", (None, "y")), ('"1,234.5",y\n', (1234.5, "y"))],
)
@pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")
def test_a_long_column_of_measurements_bears_a_late_surprise(saved, ending, last):
    table = tp.read(saved("a,b\n" + "".join(f"{n}.25,x\n" for n in range(3000)) + ending))
    assert (table.row(0), table.row(-1)) == ((0.25, "x"), last)


def test_a_clean_file_has_nothing_to_tell(saved):
    assert loaded(saved('a,b\n"1,5",\n2,é\n'))[1] == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,a\n1,2,3\n", "More than one column is named 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* has 3 values for 2 columns"),
        ("a,b\n1,2,9\n3,4,5\n", "Line 2 .* has 3 values for 2 columns"),
        ("a\n1,5\n3,5\n", "Add a line of column names"),
        ("^a$,b\n1,2\n", "for a pattern"),
        ('a,b\n1,2\n3,"open\n4,5\n', "Line 3 .* quotation mark"),
        ("1.5,2\n3.5,4\n", "Add a line of column names"),
        ("\n \n", "is empty"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-9], "damaged or cut short"),
        (b"PK\x03\x04 nothing", "damaged or cut short"),
        ('{"a": 1}\n{"a": ', "Line 2 .* is not JSON"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(tp.TabpilotError, match=message):
        tp.read(saved(content))


@pytest.mark.parametrize(
    ("word", "encoding"), [("Köln", "cp1252"), ("東京タワー", "cp932"), ("€5", "cp1252"), ("é", "utf-16-le")]
)
def test_a_code_page_is_found_even_late_in_a_file(saved, word, encoding):
    path = saved(("n,city\n" + "1,plain\n" * 20_000 + f"2,{word}\n" * 5).encode(encoding))
    assert loaded(path)[0]["city"][-1] == word


def test_settings_overrule_what_is_detected(saved):
    path = saved("a b c\nŁódź 1,234 01/02/2024\n".encode("cp1250"))
    table = tp.read(path, encoding="cp1250", separator="space", decimal=",", date_order="month-first")
    assert table.rows() == [("Łódź", 1.234, date(2024, 1, 2))]
    with pytest.raises(tp.TabpilotError, match="not UTF-8"):
        tp.read(path, encoding="utf-8")
    with pytest.raises(tp.TabpilotError, match="sheet does not apply"):
        tp.read(path, sheet="one")


def test_a_sheet_is_chosen_and_its_cells_keep_their_values(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Blank")
        first, second = book.add_worksheet("First"), book.add_worksheet("Second")
        for number, row in enumerate(
            [["Title"], [], ["zip", "x", "y"], ["007", 1.234, "2,5"], ["NA", 1 / 3e12, "3,5"]]
        ):
            first.write_row(number, 1, row)
        second.write_column(0, 0, ["n", 5])
    table, told = loaded(path)
    assert table.rows() == [("007", 1.234, "2,5"), ("NA", pytest.approx(1 / 3e12, rel=1e-15, abs=0), "3,5")]
    assert "It also has 'Second'" in told
    assert tp.read(path, sheet="Second").rows() == tp.read(tp.Source(path, sheet=3)).rows() == [(5,)]
    with pytest.raises(tp.TabpilotError, match="Did you mean 'Second'"):
        tp.read(path, sheet="Secnd")


def figures(rows, columns):
    return [[f"c{column}" for column in range(columns)], *[[*range(columns)]] * rows]


MEANINGS = [["Column", "Meaning"], ["c0", "The first"], ["c1", "The second"]]


@pytest.mark.parametrize(
    ("sheets", "chosen", "level"),
    [
        ({"Notes": MEANINGS, "Loans": figures(3, 8)}, "Loans", "note"),
        ({"Loans": figures(3, 8), "READ ME": MEANINGS}, "Loans", "note"),
        ({"Info": figures(9, 2), "Loans": figures(3, 8)}, "Loans", "warning"),
        ({"Sheet1": MEANINGS, "Sheet2": figures(50, 8)}, "Sheet2", "warning"),
        ({"Sheet1": [["A line of the cover"]] * 40, "Sheet2": figures(3, 2)}, "Sheet2", "warning"),
        ({"Customer Info": figures(10, 20), "Transactions": figures(500, 5)}, "Customer Info", "warning"),
        ({"Transactions": figures(500, 5), "Customer Info": figures(10, 20)}, "Transactions", "warning"),
        ({"New": figures(20, 4), "History": figures(1000, 4)}, "New", "warning"),
        ({"New": [["c0", "c1"], ["only", "words"]], "History": figures(99, 3)}, "New", "warning"),
        ({"New": [["c0"], ["one column"]], "History": figures(99, 2)}, "New", "warning"),
        ({"Notes": figures(50, 2), "Doctors": figures(9, 2)}, "Notes", "warning"),
    ],
)
def test_only_notes_are_passed_over_and_an_unread_table_is_warned_of(tmp_path, sheets, chosen, level):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    assert load_table(path, findings := []).equals(load_table(path, sheet=chosen))
    assert [(finding.code, finding.level) for finding in findings] == [("other-sheets", level)]


@pytest.mark.parametrize(("decimal", "first"), [(".", "152100"), (",", "152.100")])
def test_a_total_is_found_among_numbers_that_need_the_decimal_setting(saved, decimal, first):
    table, told = loaded(saved("a;b\nx;152,100\ny;100,250\nTotal;252,350\n"), decimal=decimal)
    assert (len(table), table["b"][0]) == (2, first) and "totals" in told


@pytest.mark.parametrize("name", ["book.xls", "book.xlsb", "book.ods"])
@pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")
def test_each_kind_of_workbook_keeps_its_values(name):
    assert tp.read(Path(__file__).with_name("workbooks") / name).to_dict(as_series=False) == {
        "zip": ["007", "010"],
        "town": ["Zürich", None],
        "rooms": [3, 4],
        "size": [1.234, 2.5],
        "sold": [date(2024, 1, 31), date(2024, 2, 1)],
    }


@pytest.mark.parametrize("content", [b"a;b\n1;x\n", gzip.compress(b"a,b\n1,x\n"), b'{"a": 1, "b": "x"}'])
def test_standard_input_is_read_like_a_file(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert tp.read("-").to_dicts() == [{"a": 1, "b": "x"}]


def test_numbers_typed_as_text_in_a_sheet_follow_its_other_columns(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 700, "1.200"])
        sheet.write_column(0, 1, ["b", "2,5", "3,5"])
    assert tp.read(path).rows() == [(700, 2.5), (1200, 3.5)]


def test_a_folder_gives_its_partitions_as_columns_and_refuses_unlike_files(saved, tmp_path):
    saved("a,b\n1,2\n", "t/year=2023/part.csv")
    saved("b,a\n4,3\n", "t/year=2024/part.csv")
    assert tp.read(tmp_path / "t").rows() == [(1, 2, 2023), (3, 4, 2024)]
    saved("a,c\n5,6\n", "t/year=2025/part.csv")
    with pytest.raises(tp.TabpilotError, match="only one has 'b', 'c'"):
        tp.read(tmp_path / "t")


def test_nested_json_records_become_columns(saved):
    path = saved('{"a": NaN, "home": {"city": "x"}}\n{"a": 2.5, "late": true}\n', "rows.jsonl")
    assert tp.read(path).to_dicts()[1] == {"a": 2.5, "home.city": None, "late": True}


def test_input_past_a_limit_is_refused(saved, tmp_path):
    with pytest.raises(tp.TabpilotError, match="limit is 50,000"):
        tp.read(saved(",".join(f"c{i}" for i in range(MOST_COLUMNS + 1)) + "\n"))
    for large in (saved("a,b\n1," + "x" * (LARGEST_CELL + 1)), {"a": ["x" * (LARGEST_CELL + 1)]}):
        with pytest.raises(tp.TabpilotError, match="10,000,000"):
            tp.read(large)
    block = b"1,2\n" * 2_500_000
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", block * 21)
    for packed in (saved(gzip.compress(block) * 21), tmp_path / "large.zip"):
        with pytest.raises(tp.TabpilotError, match="unpacks to more than 200 MB"):
            tp.read(packed)


def test_scoring_parquet_imports_no_database_or_training_library(loan_experiment, tmp_path):
    loans(5).write_parquet(rows := tmp_path / "rows.parquet")
    script = (
        "import sys; from tabpilot.cli import main; main(['predict', *sys.argv[1:]]);"
        "print({'duckdb', 'sqlalchemy', 'lightgbm', 'sklearn', 'pandas', 'clevercsv'} & sys.modules.keys())"
    )
    lines = subprocess.check_output(
        [sys.executable, "-c", script, loan_experiment.folder, rows], text=True
    ).splitlines()
    assert (len(lines), lines[-1]) == (7, "set()")
