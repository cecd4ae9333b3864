"""Folders that carry tabpilot's code, run in new processes that must use that copy."""

import json
import os
import re
import shlex
import subprocess
import sys

import httpx
import pytest
from serving import running

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.serve.guards import TOKEN_VARIABLE

ALONE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", TOKEN_VARIABLE)}
LOAD = """
import sys, mlflow.pyfunc, pandas
answers = mlflow.pyfunc.load_model("pyfunc").predict(pandas.read_csv("rows.csv", index_col="loan_id"))
answers.to_parquet("answers.parquet")
print(sys.modules["tabpilot"].__file__)
"""


def required(folder):
    return {line.partition("==")[0].lower() for line in (folder / "requirements.txt").read_text().split()}


def test_mlflow_loads_the_model_from_its_own_copy_of_the_code(loan_experiment, tmp_path):
    import pandas as pd

    assert main(["export", str(loan_experiment.folder), "--mlflow", str(tmp_path / "pyfunc")]) == 0
    (rows := loans(50, seed=1)).write_csv(tmp_path / "rows.csv")
    quiet = ALONE | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    home = subprocess.check_output([sys.executable, "-c", LOAD], cwd=tmp_path, env=quiet, text=True)
    assert "pyfunc/code/tabpilot" in home.replace(os.sep, "/")
    expected = loan_experiment.model.predict(rows.to_pandas().set_index("loan_id"))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "answers.parquet"), expected)
    assert {"polars", "pandas"} <= required(tmp_path / "pyfunc")
    assert not {"tabpilot", "lightgbm", "scikit-learn"} & required(tmp_path / "pyfunc")


def test_the_dockerfiles_server_needs_a_token_and_has_what_a_recipe_imports(custom_model, tmp_path):
    custom_model.save(file := tmp_path / "custom.tabpilot")
    tp.export_docker(file, folder := tmp_path / "image", trust=True)
    assert {"scikit-learn", "fastapi", "uvicorn"} <= required(folder) and "tabpilot" not in required(folder)
    dockerfile = (folder / "Dockerfile").read_text()
    assert re.findall(r"^USER (\d+)", dockerfile, re.MULTILINE) == ["10001"]
    for line in re.findall(r"^COPY (.*)", dockerfile, re.MULTILINE):
        assert (folder / shlex.split(line)[-2]).exists()
    command = [sys.executable, *json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.MULTILINE)[1])[1:]]
    assert "needs a token" in subprocess.run(command, cwd=folder, env=ALONE, capture_output=True, text=True).stderr

    row, token = dict.fromkeys(custom_model.columns, 1.5), "0123456789abcdef"
    command += ["--host", "127.0.0.1"]
    with running(command, tmp_path / "log", cwd=folder, env=ALONE | {TOKEN_VARIABLE: token}) as address:
        answer = httpx.post(f"{address}/predict", json={"rows": [row]}, headers={"Authorization": f"Bearer {token}"})
    assert answer.json()["predictions"] == [custom_model.predict_row(row)]


@pytest.mark.parametrize(("form", "made"), [("--docker", "Dockerfile"), ("--mlflow", "MLmodel")])
def test_the_current_folder_can_take_an_export(loan_experiment, tmp_path, monkeypatch, form, made):
    monkeypatch.chdir(tmp_path)
    assert main(["export", str(loan_experiment.folder), form, "."]) == 0
    assert made in os.listdir() and not [name for name in os.listdir() if name.startswith(".")]


@pytest.mark.parametrize("export", [tp.export_docker, tp.export_mlflow])
def test_a_folder_that_holds_anything_is_left_alone(loan_experiment, tmp_path, export):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(tp.TabpilotError, match="not empty"):
        export(loan_experiment.model, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
