"""Experiments: those that this workspace runs, and those opened from a folder elsewhere."""

import os
import time
from dataclasses import fields
from pathlib import Path
from typing import Any

from tabpilot import api
from tabpilot.data.sources import Source
from tabpilot.errors import TabpilotError, unknown
from tabpilot.experiment.folder import RECORD, read_record
from tabpilot.settings import Settings, make_settings
from tabpilot.workspace.database import Row, plain
from tabpilot.workspace.recipes import passed
from tabpilot.workspace.shelf import Shelf

RUNNING = ("running", "finishing")
ACTIVE = ("queued", *RUNNING)
_SETTLED = {"validation", "test", "recipes", "out", "quiet", *(option.name for option in fields(Source))}
OFFERED = [name for name in Settings.model_fields if name not in _SETTLED]
"""The settings that a request may give. The workspace settles the rest: its own files, and how to read them."""
_SUMMARISED = ("status", "scores", "model_id", "rows", "seconds", "model_bytes", "row_microseconds", "settings")


class Experiments(Shelf):
    """A row's `request` has its `settings`, and by id its `dataset`, `validation`, `test` and `recipes`.

    Its `summary` repeats a little of experiment.json, so that a list needs only the database. `since` is when it
    joined the queue or began to run, and `began` is when the system says that its process did.
    """

    def folder(self, row: Row) -> Path:
        return Path(row["outside"]) if row["outside"] else self.place(row["id"]) / "experiment"

    def log(self, id: int) -> Path:
        return self.place(id) / "log.txt"

    def record(self, row: Row) -> Row:
        """What experiment.json holds. It is empty until the run has saved a first model."""
        folder = self.folder(row)
        return plain(read_record(folder)) if (folder / RECORD).exists() else {}

    def all(self) -> list[Row]:
        return [self._current(row) if row["status"] in RUNNING else row for row in super().all()]

    def active(self) -> list[Row]:
        return [self._current(row) for row in self.table.select(f"status IN {ACTIVE}")]

    def get(self, id: int) -> Row:
        return self._current(super().get(id))

    def create(self, request: Row, name: str | None = None) -> Row:
        """Put a run in the queue."""
        self.arguments(request)
        dataset, settings = self.workspace.datasets.get(request["dataset"]), request["settings"]
        chosen = make_settings(**settings)
        request = request | {"settings": settings | {"column_kinds": dataset["kinds"] | chosen.column_kinds}}
        name = name or f"{_goal(chosen)} in {dataset['name']}"
        row = self.table.insert(
            name=name, status="queued", request=request, summary={}, trusted=True, since=time.time()
        )
        self.workspace.queue.wake()
        return row

    def preview(self, request: Row) -> Row:
        """What the run would do, or the mistake that would stop it."""
        data, keywords = self.arguments(request)
        kinds = self.workspace.datasets.get(request["dataset"])["kinds"] | make_settings(**keywords).column_kinds
        return self.workspace.aside.call(_previewed, data, keywords | {"column_kinds": kinds})

    def arguments(self, request: Row) -> tuple[Path, dict[str, Any]]:
        """The data and keywords for `tp.train`."""
        datasets, recipes = self.workspace.datasets, self.workspace.recipes
        for name in request["settings"].keys() - OFFERED:
            raise unknown("setting of the web app", name, OFFERED)
        for recipe in map(recipes.get, request.get("recipes", ())):
            if not passed(recipe):
                raise TabpilotError(f"The recipe {recipe['name']} has not passed its checks. Mend it first.")
        keywords = {role: datasets.observed(request[role]) for role in ("validation", "test") if request.get(role)}
        keywords |= request["settings"] | {"recipes": [recipes.path(id) for id in request.get("recipes", ())]}
        make_settings(**keywords)
        return datasets.path(request["dataset"]), keywords

    def open(self, location: str, trust: bool = False) -> Row:
        """List an experiment made from Python or the command line. Its folder stays where it is."""
        folder = Path(os.path.expanduser(location.strip().strip("\"'"))).resolve()
        if folder.is_relative_to(self.workspace.folder):
            raise TabpilotError(f"{folder} is inside this workspace, which lists its own experiments already.")
        if known := self.table.select("outside = ?", str(folder)):
            self.table.update(known[0]["id"], trusted=trust or known[0]["trusted"])
            return self.get(known[0]["id"])
        read_record(folder)
        row = self.table.insert(name=folder.name, status="stopped", summary={}, outside=str(folder), trusted=trust)
        return self.get(row["id"])

    def refuse_if_waiting(self, id: int, *roles: str) -> None:
        """A run reads its data sets and recipes when it starts, so until it ends they must stay as they are."""
        for row in self.active():
            used = [row["request"].get(role) for role in roles]
            if any(id == one or (isinstance(one, list) and id in one) for one in used):
                raise TabpilotError(f"The experiment {row['name']!r} needs this. Cancel it, or let it end.")

    def delete(self, id: int) -> None:
        """An experiment that was opened from elsewhere only leaves the list."""
        if self.table.get(id)["status"] in ACTIVE:
            self.workspace.queue.cancel(id)
        for evaluation in self.workspace.evaluations.of(id):
            self.workspace.evaluations.delete(evaluation["id"])
        super().delete(id)

    def _current(self, row: Row) -> Row:
        """The row with its summary up to date. A folder elsewhere may have been run further, or moved."""
        try:
            record = self.record(row)
        except TabpilotError as error:
            return row | {"summary": {}, "error": str(error)}
        if row["outside"] and not record:
            return row | {"summary": {}, "error": f"{row['outside']} no longer holds the experiment."}
        changes: Row = {"summary": {name: record[name] for name in _SUMMARISED if name in record}}
        if row["outside"] and row["status"] in ("stopped", "finished"):
            changes["status"] = "stopped" if record["status"] == "running" else "finished"
        if changes.items() <= row.items():
            return row
        self.table.update(row["id"], f"status = '{row['status']}'", **changes)
        return row | changes


def _goal(settings: Settings) -> str:
    if settings.unsupervised:
        return "Groups" if settings.task == "clustering" else "Odd rows"
    return f"{'Forecasting' if settings.horizon else 'Predicting'} {', '.join(settings.target)}"


def _previewed(data: Path, keywords: Row) -> Row:
    return plain(api.preview(data, **keywords))
