"""A run without a target behaves like any other."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from unlabelled import customers, frame

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.unsupervised.choice import Choice


@pytest.fixture(params=["segments", "detector"])
def experiment(request):
    return request.getfixturevalue(request.param)


def test_the_folder_opens_and_one_row_scores_as_in_a_batch(experiment, table):
    opened = tp.open_experiment(experiment.folder)
    answers = opened.model.predict(table)
    assert answers.columns in (["cluster", "distance"], ["anomaly_score"]) and opened.record["status"] == "finished"
    for place in range(12):
        alone = opened.model.predict_row(table.row(place, named=True))
        assert alone == pytest.approx(answers.row(place, named=True), abs=1e-4)
    assert opened.model.predict(table.clear()).columns == answers.columns
    lines = (opened.folder / "journal.jsonl").read_text().splitlines()
    assert len([json.loads(line) for line in lines]) == len(opened.leaderboard)
    assert opened.leaderboard["weight"].sum() == 1


def test_scoring_imports_no_training_library(experiment):
    code = (
        "import sys, tabpilot as tp; model = tp.load(sys.argv[1]); model.predict_row(dict.fromkeys(model.columns));"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, experiment.folder], check=True)


def test_the_report_has_the_map_and_keeps_text_as_text(segments):
    page = segments.report.read_text(encoding="utf-8")
    assert "Map of 900 rows" in page and "Dunn" in page and "<b>pro</b>" not in page and "&lt;b&gt;pro" in page


def test_a_run_repeats_exactly_and_resumes_and_refits(experiment, train, table, tmp_path):
    task, accuracy = experiment.settings.task, experiment.settings.accuracy
    again = train(table, None, task=task, accuracy=accuracy)
    assert again.model.id == experiment.model.id == tp.resume(again.folder).model.id
    refitted = tp.refit(experiment.folder, customers(np.random.default_rng(1), 300)[0], out=tmp_path)
    assert refitted.record["rows"] == 300 and refitted.model.heads[0].task.width == again.model.heads[0].task.width


@pytest.mark.parametrize("task", ["clustering", "anomaly"])
def test_a_run_that_is_out_of_time_still_gives_a_model(train, table, task):
    experiment = train(table, None, task=task, time_limit=0.001)
    assert len(experiment.leaderboard) <= 7 and "time-limit" in [finding.code for finding in experiment.findings]
    assert len(experiment.model.predict(table)) == len(table)


def test_an_interrupted_search_keeps_the_best_so_far(cluster, table, monkeypatch):
    attempt = Choice._try

    def impatient(self, recipe, count):
        if count > 3:
            raise KeyboardInterrupt
        attempt(self, recipe, count)

    monkeypatch.setattr(Choice, "_try", impatient)
    experiment = cluster(table)
    assert experiment.record["status"] == "interrupted" and len(experiment.record["clusters"]) == 3


@pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")
def test_drift_is_watched(experiment, tmp_path):
    fresh = customers(np.random.default_rng(1), 900)[0].with_columns(cluster=0, anomaly_score=0)
    assert not tp.monitor(experiment, fresh, tmp_path / "history.jsonl").alarm
    assert "spend" in tp.drift(experiment, fresh.with_columns(pl.col("spend") * 30)).drifted


def test_what_needs_a_target_says_so(experiment, table):
    for call in (
        lambda: tp.evaluate(experiment, table),
        lambda: tp.evaluate(experiment, table, "plan"),
        lambda: tp.compare([experiment, experiment], table),
        lambda: tp.resample(experiment, table),
        lambda: experiment.model_for(0),
    ):
        with pytest.raises(tp.TabpilotError, match="without a target|with one target"):
            call()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"target": "plan"}, "takes no target.*drop_columns"),
        ({"weight_column": "age"}, "setting weight_column does not apply"),
        ({"test": pl.DataFrame({"age": [1]})}, "setting test does not apply"),
        ({"interpretability": 8}, "setting interpretability does not apply"),
        ({"transformers": []}, "setting transformers does not apply"),
        ({"recipes": "mine.py"}, "setting recipes does not apply"),
        ({"metric": "auc"}, "one metric, silhouette"),
        ({"models": "lightgbm"}, "no clustering model 'lightgbm'"),
        ({"task": "anomaly", "n_clusters": 3}, "n_clusters applies only"),
        ({"n_clusters": 1}, "n_clusters cannot be 1"),
        ({"n_clusters": 4, "drop_columns": ["spend", "age", "town"]}, "only 3 different rows"),
        ({"drop_columns": ["spend", "age", "town", "plan", "customer_id"]}, "0 are left"),
        ({"drop_columns": "agee"}, "Did you mean 'age'"),
    ],
)
def test_mistakes_are_refused_before_a_folder_is_made(cluster, table, tmp_path, given, words):
    with pytest.raises(tp.TabpilotError, match=words):
        cluster(table, out=tmp_path / "run", **given)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("task", ["clustering", "anomaly"])
def test_too_few_rows_and_constant_tables_are_refused(train, table, task):
    with pytest.raises(tp.TabpilotError, match="at least 20 rows"):
        train(table[:5], None, task=task)
    with pytest.raises(tp.TabpilotError, match="constant or an identifier"):
        train(frame(np.ones((30, 2))), None, task=task)


_RNG = np.random.default_rng(0)
AWKWARD = {
    "twenty rows": frame(_RNG.normal(size=(20, 3))),
    "wider than long": frame(_RNG.normal(size=(25, 60))),
    "one flag": pl.DataFrame({"a": [True, False] * 20}),
    "one rare level": pl.DataFrame({"a": ["x"] * 399 + ["y"]}),
    "only rare levels": pl.DataFrame({"a": [f"k{k % 150}" for k in range(300)]}),
    "blank or one": pl.DataFrame({"a": [None, 1.0] * 20, "b": _RNG.normal(size=40)}),
    "nearly all blank": pl.DataFrame({"a": [None] * 58 + [1.0, 2.0], "b": _RNG.normal(size=60)}),
    "huge and tiny": frame(_RNG.lognormal(0, 3, (80, 2)) * [1e24, 1e-24]),
    "named as answers": pl.DataFrame({"cluster": _RNG.normal(size=40), "anomaly_score": _RNG.normal(size=40)}),
    "text and times": pl.DataFrame(
        {
            "note": [f"note {k} on the " + "very " * (k % 7) + "same thing" for k in range(60)],
            "at": [f"2024-01-{1 + k % 28:02} {k % 24:02}:00" for k in range(60)],
        }
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("task", ["clustering", "anomaly"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_give_finite_answers(train, name, task):
    assert np.isfinite(train(AWKWARD[name], None, task=task).model.predict(AWKWARD[name]).to_numpy()).all()


def test_the_command_line_trains_and_predicts(table, tmp_path, capsys):
    data, out = str(tmp_path / "rows.csv"), str(tmp_path / "run")
    table.write_csv(data)
    assert main(["train", data, "--task", "clustering", "--n-clusters", "3", "--out", out]) == 0
    assert re.search(r"silhouette 0\.\d+.*\nCluster 0 \(\d+% of rows\): ", capsys.readouterr().out)
    assert main(["predict", out, data]) == 0 and capsys.readouterr().out.startswith("cluster,distance\n")


def test_the_command_line_names_the_odd_columns(detector, table, tmp_path, capsys):
    table[:1].with_columns(age=250).write_csv(tmp_path / "new.csv")
    assert main(["explain", str(detector.folder), str(tmp_path / "new.csv"), "--direction", "up"]) == 0
    assert pl.read_csv(capsys.readouterr().out.encode())["column_1"].to_list() == ["age"]


def test_the_guide_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide, names = (Path(__file__).parents[2] / "docs/unsupervised.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], names)
    assert (names["clusters"]["cluster"].to_numpy() == names["business"]).all()
    assert names["scores"][1, 0] > 3 and names["why"]["column_1"][1] == "orders"
