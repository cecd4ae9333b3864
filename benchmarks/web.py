"""Time the web app's pages with many experiments and one running: python benchmarks/web.py [EXPERIMENTS [ROWS]].

One experiment is trained, and the others are copies of its row and folder. Times are from request to last byte.
"""

import os
import shutil
import statistics
import sys
from tempfile import TemporaryDirectory

from processes import wait_for_run, web_app

from tabpilot.data.example import loans
from tabpilot.workspace.home import Workspace

TARGET_MS, VISITS = 200, 15


def multiply(folder, count):
    experiments = Workspace(folder).experiments
    row = {name: value for name, value in experiments.get(1).items() if name != "id"}
    for _ in range(count - 1):
        copy = experiments.table.insert(**row)
        shutil.copytree(experiments.place(1), experiments.place(copy["id"]), copy_function=os.link)


def measure(http, folder, count, rows):
    for table in (loans(2000), loans(rows)):
        http.post("/api/datasets", params={"name": "loans"}, content=table.write_csv())
    http.post("/api/experiments", json={"dataset": 1, "settings": {"target": "default", "accuracy": 1}})
    wait_for_run(http, 1)
    http.post("/api/experiments/1/evaluations", json={"dataset": 1})
    multiply(folder, count)
    run = http.post("/api/experiments", json={"dataset": 2, "settings": {"target": "default", "time_limit": 100}})
    running = run.json()["id"]
    wait_for_run(http, running, lambda state: len(state["trials"]) > 1)

    paths = ["/", "/api/experiments", f"/experiments/{running}", f"/api/experiments/{running}", "/experiments/new"]
    paths += [f"/experiments/1{tab}" for tab in ("", "/report", "/framed", "/explain", "/predict", "/evaluate")]
    paths += ["/compare?id=1&id=2&id=3", "/datasets", "/datasets/2", "/datasets/2/profile", "/recipes"]
    slowest = 0
    for path in paths:
        times = [1e3 * http.get(path).elapsed.total_seconds() for _ in range(VISITS)]
        slowest = max(slowest, *times)
        print(f"{path:<28} first {times[0]:4.0f} ms, median {statistics.median(times):4.0f}, slowest {max(times):4.0f}")
    http.post(f"/api/experiments/{running}/cancel")  # It fails unless the run was still going.
    print(f"Slowest of all: {slowest:.0f} ms. Target of {TARGET_MS} ms: {'met' if slowest <= TARGET_MS else 'missed'}")


def main(count=200, rows=100_000):
    with TemporaryDirectory() as scratch, web_app(scratch) as http:
        measure(http, scratch, count, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
