"""Runs are real processes here, and so are the kills."""

import os

import psutil
import pytest
from browsing import App, until
from distributed import LocalCluster

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.workspace.home import Workspace

LONG = {"target": "default", "time_limit": 3000, "n_jobs": 1, "models": ["lightgbm"], "transformers": []}


@pytest.fixture
def app(tmp_path):
    running = App(tmp_path / "workspace")
    yield running
    running.close()


@pytest.fixture
def workspace(tmp_path):
    made = Workspace(tmp_path)
    made.datasets.add(loans(100), "loans", "Made up")
    return made


def test_killing_the_server_or_the_run_loses_nothing(app):
    dataset = app.upload(loans(1000))
    first = app.call("POST", "/experiments", {"dataset": dataset, "settings": LONG})["id"]
    second = app.call("POST", "/experiments", {"dataset": dataset, "settings": LONG | {"target": "absent"}})["id"]

    def searching():
        return (state := app.call("GET", f"/experiments/{first}"))["can_finish"] and state["importance"] and state

    before = until(searching)
    run = psutil.Process(before["pid"])
    run.suspend()  # So that it cannot end by itself while the server is away.
    app.kill()
    app.start()
    waiting = app.call("GET", f"/experiments/{second}")
    assert (waiting["status"], waiting["ahead"], until(searching)["pid"]) == ("queued", 1, run.pid)
    assert "needs this" in app.refusal("DELETE", f"/datasets/{dataset}")

    run.kill()
    assert app.ended(first)["status"] == "stopped"
    failed = app.ended(second)
    assert failed["status"] == "failed" and "There is no column 'absent'" in failed["error"]

    app.call("POST", f"/experiments/{first}/resume")
    run = psutil.Process(until(searching)["pid"])
    app.call("POST", f"/experiments/{first}/finish")
    app.kill()
    until(lambda: not run.is_running() or run.status() == psutil.STATUS_ZOMBIE)
    app.start()
    after = app.call("GET", f"/experiments/{first}")
    assert after["status"] == "finished" and "interrupted" in [finding["code"] for finding in after["findings"]]
    assert [one["score"] for one in after["trials"][: len(before["trials"])]] == [o["score"] for o in before["trials"]]
    experiment = tp.open_experiment(app.folder / "experiments" / str(first) / "experiment")
    assert experiment.score.value > 0.65 and experiment.report.exists()


def test_a_run_that_began_on_a_cluster_is_resumed_on_it(app, tmp_path):
    address = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, local_directory=tmp_path, **address) as dask:
        settings = {"target": "default", "accuracy": 1, "models": ["lightgbm"], "cluster": dask.scheduler_address}
        id = app.call("POST", "/experiments", {"dataset": app.upload(loans(300)), "settings": settings})["id"]
        before, calls = app.ended(id), dask.workers[0].state.executed_count
        app.call("POST", f"/experiments/{id}/resume", {"accuracy": 2})
        after = app.ended(id)
        assert before["status"] == after["status"] == "finished"
        assert len(after["trials"]) > len(before["trials"]) and dask.workers[0].state.executed_count > calls > 0


def test_cancelling_ends_the_process_and_deleting_leaves_nothing(workspace):
    ids = [workspace.experiments.create({"dataset": 1, "settings": LONG})["id"] for _ in range(2)]
    workspace.queue.advance()
    workspace.queue.advance()
    assert [workspace.experiments.get(id)["status"] for id in ids] == ["running", "queued"]
    run = psutil.Process(workspace.experiments.get(ids[0])["pid"])
    with pytest.raises(tp.TabpilotError, match="not searching"):
        workspace.queue.finish(ids[0])

    for id in ids:
        workspace.queue.cancel(id)
    assert run.status() == psutil.STATUS_ZOMBIE
    assert [row["status"] for row in workspace.experiments.all()] == ["cancelled"] * 2
    workspace.experiments.delete(ids[0])
    assert not [*(workspace.folder / "experiments").iterdir()]


def test_another_process_under_a_dead_runs_id_is_not_taken_for_it(workspace):
    id = workspace.experiments.create({"dataset": 1, "settings": LONG})["id"]
    workspace.experiments.table.update(id, status="running", pid=os.getpid(), began=psutil.Process().create_time() - 60)
    workspace.queue.advance()
    assert workspace.experiments.get(id)["status"] == "stopped"
