"""The queue of runs. One goes at a time, in a process of its own that outlives the server."""

import logging
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import psutil

from tabpilot.errors import TabpilotError
from tabpilot.experiment.folder import RECORD
from tabpilot.workspace.database import Row
from tabpilot.workspace.experiments import ACTIVE, RUNNING

if TYPE_CHECKING:
    from tabpilot.workspace.home import Workspace

_NONE_RUNNING = f"NOT EXISTS (SELECT 1 FROM experiments WHERE status IN {RUNNING})"


class Queue:
    """All its state is in the database, so a new server carries on where the last one stopped."""

    def __init__(self, workspace: "Workspace") -> None:
        self.workspace, self.table = workspace, workspace.experiments.table
        self._woken = threading.Event()
        self._children: list[subprocess.Popen] = []

    @contextmanager
    def working(self) -> Iterator[None]:
        """Keep the queue moving. A run that is going at the end goes on."""
        ended = threading.Event()

        def work() -> None:
            while not ended.is_set():
                self._woken.clear()
                try:
                    self.advance()
                except Exception:
                    logging.getLogger("tabpilot").exception("The queue could not advance, and will try again.")
                self._woken.wait(0.5)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            self.wake()
            thread.join()

    def wake(self) -> None:
        self._woken.set()

    def advance(self) -> None:
        """Notice a run that has died, and start the next if none is going."""
        self._children = [child for child in self._children if child.poll() is None]
        rows = self.table.select(f"status IN {ACTIVE}", order="status = 'queued', since")
        if rows and rows[0]["status"] == "queued":
            self._start(rows[0]["id"])
        elif rows and not _process(rows[0]):
            self._mark(rows[0], "stopped")

    def can_finish(self, row: Row) -> bool:
        """Whether this run has saved a model and is still searching. Sooner or later, there is nothing to cut short."""
        experiments = self.workspace.experiments
        record = experiments.record(row) if row["status"] == "running" else {}
        searching = record.get("status") == "running" and "model_id" in record
        return searching and (experiments.folder(row) / RECORD).stat().st_mtime > row["since"]

    def finish(self, id: int) -> None:
        """As Ctrl-C does: end the search, and keep the best model so far."""
        row = self.table.get(id)
        if not self.can_finish(row):
            raise TabpilotError("This run is not searching just now, so it cannot be finished early.")
        if self.table.update(id, "status = 'running'", status="finishing"):
            _signal(row, signal.SIGINT)

    def cancel(self, id: int) -> None:
        """Stop at once. What is on disk stays, and can be resumed."""
        if self.table.update(id, "status = 'queued'", status="cancelled"):
            return
        row = self.table.get(id)
        if not self._mark(row, "cancelled"):
            raise TabpilotError("This run has ended already.")
        _signal(row, signal.SIGKILL)
        while _process(row):  # Its folder may be deleted or resumed next.
            time.sleep(0.01)

    def resume(self, id: int, effort: Row) -> None:
        """Queue a run again. `effort` may give it a new `time_limit` or `accuracy`."""
        if not self.table.get(id)["trusted"]:
            raise TabpilotError("Resuming runs whatever the folder's settings name. Say first that you trust it.")
        values = {"status": "queued", "since": time.time(), "effort": effort, "error": None, "pid": None}
        if not self.table.update(id, f"status NOT IN {ACTIVE}", **values):
            raise TabpilotError("This run is going or waiting already.")
        self.wake()

    def _start(self, id: int) -> None:
        """The process waits for its input to close, then goes on only if the row names it. So a server that dies in
        between, or a second server, cannot start one run twice."""
        log = self.workspace.experiments.log(id)
        log.parent.mkdir(exist_ok=True)
        command = [sys.executable, "-P", "-m", "tabpilot.workspace.runner", str(self.workspace.folder), str(id)]
        with log.open("ab") as file:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file, stderr=file, start_new_session=True)
        self._children.append(child)
        assert child.stdin
        with child.stdin:
            claim = {"pid": child.pid, "began": psutil.Process(child.pid).create_time(), "since": time.time()}
            self.table.update(id, f"status = 'queued' AND {_NONE_RUNNING}", status="running", **claim)

    def _mark(self, row: Row, status: str) -> bool:
        self.workspace.experiments.get(row["id"])  # Keeps the last score in the list.
        return self.table.update(row["id"], f"status IN {RUNNING} AND pid = {row['pid'] or 0}", status=status)


def _process(row: Row) -> psutil.Process | None:
    """The run's process, if it lives. Ids are used again, so its start must match too."""
    with suppress(psutil.Error):
        process = psutil.Process(row["pid"])
        if abs(process.create_time() - row["began"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _signal(row: Row, number: int) -> None:
    if process := _process(row):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
