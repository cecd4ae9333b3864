"""How a run stands, read from the files that it writes as it goes."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tabpilot.builtin import BASELINE
from tabpilot.errors import TabpilotError
from tabpilot.workspace.database import Row
from tabpilot.workspace.experiments import ACTIVE, RUNNING

if TYPE_CHECKING:
    from tabpilot.workspace.home import Workspace

_LOG_BYTES = 6000
_AHEAD = f"status IN {RUNNING} OR status = 'queued' AND since < ?"


def progress(workspace: "Workspace", id: int) -> Row:
    """The experiment's row with its plan, findings, `trials` in order, `leaderboard` and `importance`.

    With several targets, the trials are those of the one that was searched last.
    """
    experiments, record = workspace.experiments, {}
    row = experiments.get(id)
    with suppress(TabpilotError):  # The row's error says why.
        record = experiments.record(row)
    lines = _journal(experiments.folder(row) / "journal.jsonl")
    lines = [line for line in lines if line["target"] == lines[-1]["target"]]
    score: Row = next((one for one in record.get("scores", ()) if lines and one["target"] == lines[-1]["target"]), {})
    trials = _trials(lines, record.get("leaderboard", []), 1 if score.get("greater_is_better") else -1)
    trials, running = trials if score else [], row["status"] in RUNNING
    return row | {
        "active": row["status"] in ACTIVE,
        "can_finish": workspace.queue.can_finish(row),
        "ahead": len(experiments.table.select(_AHEAD, row["since"])) if row["status"] == "queued" else 0,
        "elapsed": time.time() - row["since"] if running else record.get("seconds"),
        "expected_seconds": record.get("expected_seconds"),
        "plan": record.get("plan", []),
        "findings": record.get("findings", []),
        "clusters": record.get("clusters", []),
        "target": score.get("target"),
        "metric": score.get("metric"),
        "trials": trials,
        "leaderboard": sorted(trials, key=lambda trial: (0 if running else -abs(trial["weight"]), trial["rank"])),
        "importance": (not running and _final_importance(record)) or _latest_importance(lines),
        "log": _tail(experiments.log(id)),
    }


def _journal(path: Path) -> list[Row]:
    """A line that is still being written, or that a kill cut short, is left out."""
    lines = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            lines.append(json.loads(line, parse_constant=lambda _: None))
    return lines


def _trials(lines: list[Row], leaderboard: list[Row], sign: int) -> list[Row]:
    """`spent` is the seconds of fitting up to each trial, which leaves out any pause before a resume."""
    weights, trials, spent, best = {entry["name"]: entry["weight"] for entry in leaderboard}, [], 0.0, None
    for line in lines:
        name, score, spent = line["trial"], line["score"], spent + line["seconds"]
        if score is not None and (best is None or sign * score > sign * best):
            best = score
        trials.append(
            {
                "name": name,
                "score": score,
                "baseline": line["recipe"] == BASELINE,
                "best": best,
                "spent": spent,
                "weight": weights.get(name) or weights.get(name.partition(" ")[2], 0.0),  # Some have no number.
                "seconds": line["seconds"],
                "features": len(line["features"]),
                "failure": line["failure"] and line["failure"].splitlines()[0],
            }
        )
    for rank, trial in enumerate(sorted(trials, key=lambda t: (t["score"] is None, -sign * (t["score"] or 0))), 1):
        trial["rank"] = rank
    return trials


def _final_importance(record: Row) -> dict[str, float]:
    return {entry["column"]: entry["importance"] or 0.0 for entry in record.get("importance", ())}


def _latest_importance(lines: list[Row]) -> dict[str, float]:
    line = next((line for line in reversed(lines) if any(line.get("importance") or ())), None)
    if line is None:
        return {}
    pairs = sorted(zip(line["features"], line["importance"], strict=False), key=lambda pair: -pair[1])
    return {name: value / pairs[0][1] for name, value in pairs[:20]}


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - _LOG_BYTES))
        text = file.read().decode(errors="replace")
    return text.partition("\n")[2] if start else text
