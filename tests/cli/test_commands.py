import io
import json
import os
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing

import polars as pl
import pytest

import tabpilot as tp
from tabpilot.api import preview
from tabpilot.cli import main
from tabpilot.data.example import loans


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans(600).write_csv("loans.csv")
    return tmp_path


def test_train_predict_and_evaluate(here, capsys):
    (here / "run.toml").write_text('target = "default"\naccuracy = 9\nmodels = ["linear"]\n')
    flags = ["--accuracy", "1", "--n-jobs", "1", "--drop-columns", "age", "--monotonic", "income=-1", "--out", "run"]
    assert main(["train", "loans.csv", "--config", "run.toml", *flags]) == 0
    out, err = capsys.readouterr()
    assert "report.html" in out and "binary classification" in err and "best so far" in err and "\x1b" not in err
    settings = tp.open_experiment("run").settings
    assert (settings.accuracy, settings.models, settings.monotonic) == (1, ("linear",), {"income": -1})

    assert main(["predict", "run", "loans.csv"]) == 0
    assert pl.read_csv(io.StringIO(capsys.readouterr().out)).equals(tp.load("run").predict("loans.csv"))
    assert main(["evaluate", "run/model.tabpilot", "loans.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["auc"] > 0.7
    assert main(["save", "run", "1", "--out", "one.tabpilot"]) == 0 and tp.load("one.tabpilot").columns


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "loans.csv", "--target", "defalt"], "Did you mean 'default'?"),
        (["train", "loans.csv", "--target", "default", "--time-limt", "5"], "Did you mean '--time-limit'?"),
        (["train", "absent.csv", "--target", "default"], "absent.csv"),
        (["train", "loans.csv"], "Name the column to predict"),
        (["predict", "loans.csv", "loans.csv"], "is a table, not a model"),
        (["evaluate", "loans.csv", "loans.csv"], "--forecast FILE"),
        (["train", "loans.csv", "--target", "default", "--drop-columns", "age,income"], "spaces, not commas"),
        (["train", "loans.csv", "--target", "default", "--models", "linear,", "lightgbm"], "spaces, not commas"),
        (["wrangle", "loans.csv", "--drop-missing", "age, income"], "spaces, not commas"),
        (["predict", "model", "loans.csv", "--out", "loans.csv"], "overwrite"),
    ],
)
def test_a_mistake_exits_with_status_2_and_a_message(here, capsys, arguments, message):
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert message in err and not out


def test_the_demo_says_where_its_report_is(here, capsys):
    assert main(["demo", "--time-limit", "3"]) == 0
    (report,) = here.glob("tabpilot-runs/*/report.html")
    assert str(report) in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tabpilot", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tabpilot.cli" in imported and not imported & {"numpy", "polars", "numba"}


@pytest.mark.parametrize("command", ["predict", "evaluate", "drift"])
def test_every_command_reads_a_database_table(here, loan_experiment, capsys, command):
    with closing(sqlite3.connect("bank.db")) as database:
        loans(600, seed=4).cast({"applied": pl.String}).to_pandas().to_sql("loans", database, index=False)
        database.execute("create table other (x)")
    loans(600, seed=4).write_csv("same.csv")
    assert main([command, str(loan_experiment.folder), "same.csv"]) == 0
    expected = capsys.readouterr().out
    assert main([command, str(loan_experiment.folder), "sqlite:///bank.db", "--table", "loans"]) == 0
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize("command", ["train", "profile", "predict", "evaluate", "split"])
def test_an_error_keeps_the_notes_from_reading(here, capsys, loan_experiment, command):
    (here / "other.csv").write_bytes("city,n\nKöln,1\nGießen,2\n".encode("cp1252"))
    model = [str(loan_experiment.folder)] * (command in ("predict", "evaluate"))
    flags = [] if model else ["--target", "default"] + ["--out", "parts"] * (command == "split")
    with warnings.catch_warnings(action="always"):
        assert main([command, *model, "other.csv", *flags]) == 2
    assert capsys.readouterr().err.count("is read as cp1252") == 1


def test_the_parts_of_a_split_read_back_as_the_source(here):
    pl.DataFrame({"n": range(40), "=note": ["+ok", "@home", "=1+1", "'quoted"] * 10}).write_csv("notes.csv")
    assert main(["split", "notes.csv", "--out", "parts"]) == 0
    assert tp.read("parts").sort("n").equals(tp.read("notes.csv"))
    assert main(["split", "loans.csv", "--out", "text", "--format", "csv"]) == 0
    assert len(pl.read_csv("text/train.csv")) == 420


def test_the_plan_of_a_first_run_says_that_it_compiles(here, loan_experiment):
    code = "from tabpilot.api import preview; print(preview('loans.csv', target='default', n_jobs=1)['plan'][-1])"
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(here / "cache")}
    first = subprocess.run([sys.executable, "-c", code], env=fresh, capture_output=True, text=True, check=True).stdout
    assert "on 1 worker, and 10 s or more to compile" in first
    assert preview("loans.csv", target="default", n_jobs=1)["plan"][-1].endswith("on 1 worker")
