"""Watching a model batch after batch, with the history kept in a file of JSON lines."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.drift import Drift, mean_shift, measure_drift, sketches_of
from tabpilot.analysis.evaluation import defined
from tabpilot.analysis.measures import measure
from tabpilot.analysis.predictors import open_model, score_rows
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Scored
from tabpilot.data.names import match_columns
from tabpilot.data.text import is_blank
from tabpilot.errors import TabpilotError, blaming
from tabpilot.findings import Finding
from tabpilot.metrics.significance import same_shares
from tabpilot.scoring.model import MODEL_FILE, Model
from tabpilot.scoring.sketches import Sketch, row_losses
from tabpilot.tasks.unsupervised import Unsupervised

LEVEL = 0.01
LEAST_RISE = 0.1
_FIXED = {"batch": pl.String, "recorded": pl.String, "rows": pl.Int64, "labelled": pl.Int64, "alarm": pl.Boolean}


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(Reportable):
    """The `latest` batch with its `drift` and `findings`, and every batch: as `entries`, or as the table `history`."""

    model: Model
    latest: dict[str, Any]
    entries: list[dict[str, Any]]
    drift: Drift
    findings: list[Finding]

    template = "monitoring.html"
    exported = ("verdict", "alarm", "history", "drift", "findings")

    @property
    def alarm(self) -> bool:
        return self.latest["alarm"]

    @property
    def history(self) -> pl.DataFrame:
        rows = [
            {name: entry[name] for name in _FIXED}
            | {"largest_psi": max(entry["psi"].values(), default=None), "reasons": ", ".join(entry["reasons"])}
            | entry["scores"]
            for entry in self.entries
        ]
        return pl.DataFrame(rows, schema_overrides=_FIXED, infer_schema_length=None)

    @property
    def verdict(self) -> str:
        latest, alarms = self.latest, sum(entry["alarm"] for entry in self.entries)
        labels = "It has no labels, so its errors are unknown."
        if latest["labelled"]:
            worse = any(finding.code == "performance-drop" for finding in self.findings)
            labels = (
                "Its errors are larger than in validation." if worse else "Its errors show no rise from validation."
            )
        return (
            f"{'Alarm' if self.alarm else 'No alarm'} for batch {latest['batch']}. {self.drift.verdict} {labels} "
            f"Batches with an alarm so far: {alarms} of {len(self.entries)}."
        )

    def __repr__(self) -> str:
        return f"<monitoring: {self.verdict}>"


def monitor(
    model: Any, rows: Any, history: str | Path | None = None, *, name: str | None = None, trust: bool = False
) -> Monitoring:
    """Check one batch, labelled or not, and add it to the file `history`, by default beside the model's file.

    A batch replaces an earlier one of the same `name`, so it can be sent again when its labels arrive.
    """
    path = _beside(model) if history is None else Path(history)
    model, batch = open_model(model, trust), Rows.of(rows)
    earlier, encoded = _read(path, model), model.schema.encode(batch.table)
    predictions = model.score_block(encoded.block, encoded.table)
    shift = measure_drift(model.schema, sketches_of(model), encoded.block, predictions, encoded.findings)
    findings = list(shift.findings)
    scored = score_rows(model, batch, findings) if _is_labelled(model, batch.table) else []
    outcomes = sketches_of(model).outcomes
    drops = [f for one, before in zip(scored, outcomes, strict=False) for f in _drop(one, before.losses, len(scored))]
    reasons = [*shift.drifted, *(f"errors in {finding.columns[0]}" for finding in drops)]
    watched = pl.concat([shift.columns, shift.predictions]).filter(pl.col("kind") != "date")
    entry = {
        "model": model.id,
        "batch": _next_name(earlier) if name is None else str(name),
        "recorded": datetime.now(UTC).isoformat(timespec="seconds"),
        "rows": len(batch.table),
        "labelled": max((len(one.y) for one in scored), default=0),
        "alarm": bool(reasons),
        "reasons": reasons,
        "psi": dict(watched.select("column", "psi").rows()),
        "scores": dict(_score(one, len(scored) > 1) for one in scored),
    }
    with blaming(f"Writing {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
    return Monitoring(model, entry, _by_batch([*earlier, entry]), shift, list(dict.fromkeys([*drops, *findings])))


def _beside(model: Any) -> Path:
    place = getattr(model, "folder", model)
    if not isinstance(place, str | Path):
        raise TabpilotError("This model is not a file or a folder, so name a file for its batches with history.")
    return (Path(place, MODEL_FILE) if Path(place).is_dir() else Path(place)).with_suffix(".history.jsonl")


def _read(path: Path, model: Model) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    with blaming(f"Reading the history in {path}"):
        entries = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]
        others = {entry["model"] for entry in entries} - {model.id}
    if others:
        raise TabpilotError(f"{path} is the history of model {others.pop()}, not of {model.id}. Choose another file.")
    return _by_batch(entries)


def _by_batch(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A batch that was sent again keeps its place, so that the history stays in order of time."""
    return list({entry["batch"]: entry for entry in entries}.values())


def _next_name(earlier: list[dict[str, Any]]) -> str:
    return str(max([len(earlier), *(int(e["batch"]) for e in earlier if e["batch"].isdecimal())]) + 1)


def _is_labelled(model: Model, table: pl.DataFrame) -> bool:
    table, unlabelled = match_columns(table, model.targets), isinstance(model.heads[0].task, Unsupervised)
    return not unlabelled and all(name in table and not is_blank(table[name]).all() for name in model.targets)


def _score(scored: Scored, qualified: bool) -> tuple[str, float | None]:
    metrics = defined(measure(scored).metrics)
    name = scored.preferred if scored.preferred in metrics else "logloss" if scored.classes else "rmse"
    return f"{scored.target}:{name}" if qualified else name, metrics[name]


def _drop(scored: Scored, before: Sketch, targets: int) -> list[Finding]:
    """Each row's loss is held against the losses in validation, by a test that is valid for a batch of any size."""
    losses = row_losses(scored.y, scored.p)
    rise, p_mean = mean_shift(before, losses)
    p_value = max(p_mean, same_shares(np.array(before.counts), before.count(losses), True))
    if rise <= LEAST_RISE * before.mean or p_value * targets >= LEVEL:
        return []
    message = (
        f"The {'log loss' if scored.classes else 'mean error'} of {scored.target!r} is {losses.mean():.4g} in this "
        f"batch, against {before.mean:.4g} in validation. Consider refitting on recent rows."
    )
    return [Finding("performance-drop", (scored.target,), message)]
