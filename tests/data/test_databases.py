import sqlite3
import traceback
import zipfile
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.databases import database_url
from tabpilot.data.example import loans

SETUP = """
    create schema "Sales";
    create table "Sales"."Odd; name%" (
        n int, price numeric(9, 2), ratio numeric, zip text, ok boolean, day date, at timestamptz, tags text[], key uuid
    );
    insert into "Sales"."Odd; name%" values
        (1, 2.50, 0.125, '007', true, '2024-01-31', '2024-01-31 12:00+02', '{a,b}',
         '00000000-0000-0000-0000-00000000000a'),
        (null, null, 'NaN', null, null, null, null, null, null);
    create table loans (
        loan_id int, applied date, income float, amount float, age int, late_payments int, purpose text, branch text,
        "default" text
    );
"""


@pytest.fixture(scope="module")
def url(postgres):
    port, password = postgres
    with psycopg.connect(host="127.0.0.1", port=port, user="analyst", password=password, dbname="postgres") as server:
        server.execute(SETUP)
        with server.cursor().copy("copy loans from stdin") as copy:
            for row in loans(1500).rows():
                copy.write_row(row)
    return f"postgresql://analyst:{password}@127.0.0.1:{port}/postgres"


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "my data #1.db")) as database:
        database.executescript("create table t (a, b); insert into t values (1, 'x'), (2.5, 7), (null, null);")
    return path


def test_postgres_values_arrive_exactly(url):
    first, blank = tp.read(url, table="Sales.Odd; name%").rows()
    at = datetime(2024, 1, 31, 10, tzinfo=UTC)
    assert first[:8] == (1, Decimal("2.50"), 0.125, "007", True, date(2024, 1, 31), at, ["a", "b"])
    assert first[8].endswith("000a")
    assert set(blank) == {None}


def test_a_jdbc_url_and_a_query_with_percent_signs_and_colons_work(url, postgres):
    jdbc = f"jdbc:postgresql://127.0.0.1:{postgres[0]}/postgres?user=analyst&password={postgres[1]}&ApplicationName=x"
    query = "select count(*)::int as n from loans where purpose like 'c%' and branch <> ':name'"
    assert tp.read(jdbc, query=query).item() == (loans(1500)["purpose"] == "car").sum()


def test_training_from_postgres_equals_training_from_the_frame_and_saves_no_password(url, train, loan_experiment):
    experiment = train(url, "default", table="loans", test=tp.Source(url, query="select * from loans limit 99"))
    expected = loan_experiment.model.predict(loans(1500))
    assert_frame_equal(experiment.model.predict(tp.Source(url, table="loans")), expected)
    saved = [path.read_bytes() for path in experiment.folder.rglob("*") if path.is_file()]
    saved.append(zipfile.ZipFile(experiment.folder / "model.tabpilot").read("manifest.json"))
    assert not any(b"w0rd" in content for content in saved)


def test_no_password_reaches_an_error_a_record_or_a_page(url, postgres, tmp_path, capsys):
    jdbc = f"jdbc:postgresql://127.0.0.1:{postgres[0]}/postgres?user=analyst&password=bad-w0rd"
    faulty = [url, url.replace("s3cr", "bad"), url.replace("postgresql", "nosuch"), url.replace("://", "//"), jdbc]
    for address in faulty:
        with pytest.raises(tp.TabpilotError) as caught:
            tp.read(address, table="absent")
        assert "w0rd" not in "".join(traceback.format_exception(caught.value))
    source = tp.Source(url, table="loans")
    assert "w0rd" not in repr(source) + str(tp.wrangle(source).lineage)
    assert main(["profile", url, "--table", "loans", "--report", str(tmp_path / "page.html")]) == 0
    with pytest.raises(SystemExit):
        main(["profile", "misplaced", url])
    assert "analyst:***@" in (page := (tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "w0rd" not in page + "".join(capsys.readouterr())


def test_a_query_cannot_change_the_database(url, sqlite):
    for source, table, rows in ((url, "loans", 1500), (sqlite, "t", 3)):
        with pytest.raises(tp.TabpilotError, match=r"read-?only"):
            tp.read(source, query=f"delete from {table} returning *")
        assert len(tp.read(source, table=table)) == rows


@pytest.mark.parametrize("form", ["{}", "sqlite:///{}", "jdbc:sqlite:{}"])
def test_sqlite_keeps_columns_of_mixed_types(sqlite, form):
    assert tp.read(form.format(sqlite)).rows() == [(1, "x"), (2.5, "7"), (None, None)]


def test_mistakes_name_the_way_out(sqlite, tmp_path):
    with pytest.raises(tp.TabpilotError, match=r"There is no table 't; drop table t'.*'t'"):
        tp.read(sqlite, table="t; drop table t")
    with pytest.raises(tp.TabpilotError, match="More than one column is named 'a'"):
        tp.read(sqlite, query="select a, a from t")
    with pytest.raises(tp.TabpilotError, match="There is no file"):
        tp.read(f"sqlite:///{tmp_path}/absent.db", table="t")
    assert not (tmp_path / "absent.db").exists()


@pytest.mark.parametrize(
    ("jdbc", "expected"),
    [
        ("postgresql://h/d?user=u@x&password=p&ssl=true", "postgresql+psycopg://u%40x:p@h/d?sslmode=verify-full"),
        ("mysql://h:3306/d?user=u&password=p&useUnicode=true", "mysql+pymysql://u:p@h:3306/d"),
        ("sqlserver://h:1433;databaseName=d;user=u;password={p};", "mssql+pymssql://u:p@h:1433/d"),
        ("oracle:thin:u/p@h:1521:d", "oracle+oracledb://u:p@h:1521/d"),
        ("oracle:thin:u/p@//h:1521/d", "oracle+oracledb://u:p@h:1521?service_name=d"),
    ],
)
def test_jdbc_urls_are_translated(jdbc, expected):
    assert database_url(f"jdbc:{jdbc}").render_as_string(hide_password=False) == expected
