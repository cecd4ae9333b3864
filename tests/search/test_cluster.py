"""A real Dask scheduler and workers, on loopback."""

import json
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client
from polars.testing import assert_frame_equal
from tables import finding, numbers, with_target

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.search import cluster as cluster_module

RECIPES = """
import os

import numpy as np


class Double:
    tasks = ("regression",)

    def fit(self, x, y):
        self.line = np.polyfit(x[:, 0], y, 3)

    def predict(self, x):
        return np.polyval(self.line, x[:, 0])


class Crash(Double):
    def fit(self, x, y):
        os._exit(3)
"""


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


@pytest.fixture
def dask(tmp_path):
    """Starts a scheduler and some workers, and gives its address and their processes."""
    processes, file = [], tmp_path / "scheduler.json"

    def launch(*arguments):
        shared = [
            "--scheduler-file",
            file,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(
            subprocess.Popen([sys.executable, "-m", "dask", *arguments, *shared], stderr=subprocess.DEVNULL)
        )
        return processes[-1]

    def start(count):
        launch("scheduler", "--port", "0")
        options = ["--nthreads", "1", "--no-nanny", "--local-directory"]
        workers = [launch("worker", "--name", str(i), *options, tmp_path / f"worker-{i}") for i in range(count)]
        with Client(scheduler_file=file, set_as_default=False) as client:
            wait_for(lambda: len(client.nthreads()) == count)
        return json.loads(file.read_text())["address"], workers

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_that_loses_a_busy_worker_gives_the_same_model(dask, train, tmp_path):
    address, workers = dask(2)
    rows, journal = loans(1500), tmp_path / "run" / "journal.jsonl"

    def kill_one():
        wait_for(lambda: journal.exists() and len(journal.read_text().splitlines()) >= 2)
        with Client(address, set_as_default=False) as client:
            first = next(key for key, about in client.scheduler_info()["workers"].items() if str(about["name"]) == "0")
            wait_for(lambda: client.processing()[first])
        workers[0].kill()

    killer = threading.Thread(target=kill_one)
    killer.start()
    remote = train(rows, "default", accuracy=2, cluster=address, out=tmp_path / "run")
    killer.join()
    local = train(rows, "default", accuracy=2)

    assert workers[0].wait(5) and remote.leaderboard["failure"].is_null().all()
    assert remote.model.id == local.model.id
    assert_frame_equal(remote.model.predict(rows), local.model.predict(rows), check_exact=True)
    assert "cluster" not in remote.record["settings"]
    assert not list((tmp_path / "worker-1").rglob("problem-*"))


def test_recipes_travel_and_one_that_crashes_costs_no_worker(dask, train, tmp_path):
    address, workers = dask(1)
    recipes = tmp_path / "mine.py"
    recipes.write_text(RECIPES)
    table, _ = numbers(300)
    experiment = train(
        with_target(table, table["x0"] * 2),
        recipes=recipes,
        models=["Double", "Crash"],
        transformers=[],
        cluster=address,
    )
    assert experiment.score.value < 0.2
    assert "Crash" in finding(experiment, "recipe-failed").message and workers[0].poll() is None


def test_a_cluster_that_cannot_work_is_named(dask, train, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECTING_SECONDS", 2)
    address, _ = dask(0)
    with pytest.raises(tp.TabpilotError, match="has no workers"):
        train(loans(100), "default", cluster=address)
    with pytest.raises(tp.TabpilotError, match="No Dask scheduler answers"):
        train(loans(100), "default", cluster="nonsense://")
