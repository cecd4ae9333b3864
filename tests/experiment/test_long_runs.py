"""Limits of time and memory, interruptions, and using a run again."""

import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from tables import codes, finding, numbers, with_target

import tabpilot as tp
from tabpilot.builtin import builtin_registry
from tabpilot.data.example import loans
from tabpilot.experiment import machine, study
from tabpilot.recipes.contracts import Learner, Proposal


def test_a_limit_too_short_for_a_real_model_gives_a_labelled_baseline(train):
    experiment = train(loans(2000), "default", time_limit=0.01)
    assert "Allow at least" in finding(experiment, "baseline-only").message
    assert experiment.model.predict(loans(5))["default.yes"].n_unique() == 1


def test_a_timed_run_says_that_the_clock_ended_it(train):
    assert "time-limit" in codes(train(loans(500), "default", time_limit=3, accuracy=None))


def limit_memory(monkeypatch, tmp_path, limit):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "CGROUP", tmp_path)


def test_the_containers_memory_limit_is_what_counts(train, monkeypatch, tmp_path):
    table, rng = numbers(60_000, 20)
    table = with_target(table, table["x0"] + rng.normal(size=60_000))
    limit_memory(monkeypatch, tmp_path, 680_000_000)
    assert "0.7 GB of memory" in finding(train(table, accuracy=2, models="linear"), "sampled").message
    limit_memory(monkeypatch, tmp_path, 300_000_000)
    with pytest.raises(tp.TabpilotError, match=r"needs about 0\.\d GB of memory, and there is 0\.3 GB"):
        train(table)
    limit_memory(monkeypatch, tmp_path, "max")
    assert machine.memory() == psutil.virtual_memory().total


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_the_containers_share_of_the_cores_is_what_counts(files, cores, monkeypatch, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert machine.cores() == cores


def test_a_model_that_is_killed_does_not_end_the_run(train, monkeypatch):
    @dataclass(frozen=True)
    class Doomed(Learner):
        name = "doomed"

        def propose(self, brief):
            yield Proposal("Doomed", self, 0.01, promise=2)

        def fit(self, rows, control):
            signal.raise_signal(signal.SIGKILL)

    registry = builtin_registry()
    registry.add(Doomed())
    monkeypatch.setattr(study, "builtin_registry", lambda: registry)
    experiment = train(loans(600), "default", models=["doomed", "linear"])
    assert "'doomed' failed" in finding(experiment, "recipe-failed").message and experiment.score.value > 0.65


@pytest.fixture
def running(tmp_path):
    """A long run that has saved its first real model, and its workers."""
    loans(3000).write_parquet(tmp_path / "loans.parquet")
    command = ["train", "loans.parquet", "--target", "default", "--time-limit", "600", "--n-jobs", "1", "--out", "run"]
    process = psutil.Popen(
        [sys.executable, "-m", "tabpilot", *command], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    )
    try:
        next(line for line in process.stderr if " 2 " in line and "best so far" in line)
        yield process, process.children()
    finally:
        if process.poll() is None:
            process.kill()
        process.communicate()


def assert_gone(workers):
    assert workers
    for _ in range(100):
        if not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
            return
        time.sleep(0.1)
    pytest.fail("A worker was left behind.")


def test_ctrl_c_keeps_the_best_model_so_far(running, tmp_path):
    process, workers = running
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=120)
    assert_gone(workers)
    experiment = tp.open_experiment(tmp_path / "run")
    assert "interrupted" in codes(experiment) and experiment.score.value > 0.7 and experiment.report.exists()


def test_after_a_kill_the_model_works_and_the_run_continues(running, tmp_path):
    process, workers = running
    process.kill()
    assert_gone(workers)
    killed = tp.open_experiment(tmp_path / "run")
    assert killed.model.predict(loans(50, seed=1))["default.yes"].std() > 0.05
    resumed = tp.resume(tmp_path / "run", accuracy=1, quiet=True)
    assert set(killed.leaderboard["name"]) < set(resumed.leaderboard["name"])
    assert resumed.record["status"] == "finished" and not (tmp_path / "run/scratch").exists()


def test_resuming_with_much_more_effort_looks_for_features_again_and_errs_less(train):
    table, rng = numbers(8000, 12)
    table = with_target(table, sum(table[:, i] * table[:, i + 1] for i in range(11)) + rng.normal(0, 0.3, 8000))
    short = train(table, models="lightgbm")
    features, score = len(short.record["features"]), short.score
    longer = tp.resume(short.folder, accuracy=4, n_jobs=1, quiet=True)
    assert len(longer.record["features"]) > features and longer.score.high < score.low


def test_refit_learns_new_rows_with_the_same_members_and_no_search(loan_experiment, tmp_path):
    new = loans(1500, seed=7)
    flipped = new.with_columns(new["default"].replace({"yes": "no", "no": "yes"}))
    refitted = tp.refit(loan_experiment.folder, flipped, out=tmp_path / "again")

    def members(experiment):
        return sorted(experiment.leaderboard.filter(experiment.leaderboard["weight"] > 0)["recipe", "weight"].rows())

    assert members(refitted) == members(loan_experiment) and len(refitted.leaderboard) == len(members(refitted)) + 1
    old, now = (experiment.model.predict(new)["default.yes"] for experiment in (loan_experiment, refitted))
    assert np.corrcoef(old, now)[0, 1] < -0.7


def test_refit_refuses_a_setting_that_only_a_search_could_obey(loan_experiment, tmp_path):
    with pytest.raises(tp.TabpilotError, match="monotonic cannot change"):
        tp.refit(loan_experiment.folder, loans(500), monotonic={"age": "increasing"}, out=tmp_path / "again")


def test_refit_keeps_the_warning_of_a_leak_and_the_kernels_limit_on_rows(train, tmp_path):
    table, _ = numbers(30_000, 2)
    table = with_target(table, table["x0"])
    first = train(table[:100], models="kernel", transformers=[])
    refitted = tp.refit(first.folder, table, out=tmp_path / "again", n_jobs=1, quiet=True)
    assert finding(refitted, "leak").columns == ("x0",) and "(20,000)" in finding(refitted, "sampled").message


def test_any_leaderboard_entry_can_be_saved(loan_experiment, tmp_path):
    entry = next(name for name in loan_experiment.leaderboard["name"] if "quick" in name)
    loan_experiment.model_for(entry).save(tmp_path / "one.tabpilot")
    alone = tp.load(tmp_path / "one.tabpilot")
    assert alone.id != loan_experiment.model.id and tp.evaluate(alone, loans(1000, seed=3)).metrics["auc"] > 0.7
    with pytest.raises(tp.TabpilotError, match="no leaderboard entry 999"):
        loan_experiment.model_for(999)


@pytest.mark.parametrize("part", ["settings", "chosen"])
@pytest.mark.parametrize("name", ["recipes", "config", "cluster", "validation", "out"])
def test_a_folder_cannot_name_code_files_or_machines_for_a_later_run(loan_experiment, tmp_path, part, name):
    folder = shutil.copytree(loan_experiment.folder, tmp_path / "copy")
    record = json.loads((folder / "experiment.json").read_text())
    record.setdefault(part, {})[name] = str(tmp_path / "code.py")
    (folder / "experiment.json").write_text(json.dumps(record))
    for call in (tp.open_experiment, tp.resume, lambda folder: tp.refit(folder, loans(100))):
        with pytest.raises(tp.TabpilotError, match=f"has been altered.*{name}"):
            call(folder)
