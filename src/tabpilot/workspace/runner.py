"""The process of one run: python -m tabpilot.workspace.runner WORKSPACE ID. It needs no server once it has begun."""

import os
import shutil
import signal
import sys
import traceback

import tabpilot as tp
from tabpilot.workspace.database import Row
from tabpilot.workspace.experiments import RUNNING, Experiments
from tabpilot.workspace.home import Workspace


def main(folder: str, id: int) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A server started in the background ignores it.
    sys.stdin.read()
    experiments = Workspace(folder).experiments
    row, outcome = experiments.table.get(id), {"status": "finished"}
    if row["pid"] != os.getpid() or row["status"] not in RUNNING:
        return
    try:
        _run(experiments, row)
    except tp.TabpilotError as error:
        outcome = {"status": "failed", "error": str(error)}
    except Exception as error:
        traceback.print_exc()
        outcome = {"status": "failed", "error": f"{type(error).__name__}: {error}. The log has the details."}
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    experiments.get(id)  # Brings the summary up to date.
    experiments.table.update(id, f"status IN {RUNNING} AND pid = {os.getpid()}", **outcome)


def _run(experiments: Experiments, row: Row) -> None:
    folder = experiments.folder(row)
    try:
        if row["outside"] or experiments.record(row):
            cluster = row["request"].get("settings", {}).get("cluster")
            tp.resume(folder, trust=bool(row["trusted"]), quiet=False, cluster=cluster, **row["effort"])
        else:
            shutil.rmtree(folder, ignore_errors=True)  # An earlier attempt ended before it had saved anything.
            data, keywords = experiments.arguments(row["request"])
            tp.train(data, out=folder, **keywords | row["effort"])
    except KeyboardInterrupt:  # The search had just ended by itself, so it was the last saving that was cut off.
        tp.resume(folder, trust=bool(row["trusted"]), time_limit=0.01)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
