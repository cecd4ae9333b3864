"""What every kind of run does alike: it tells its progress, survives Ctrl-C, and keeps a valid model on disk."""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tabpilot.experiment import folder as files
from tabpilot.experiment.outcome import scores
from tabpilot.files import replacing
from tabpilot.findings import Finding
from tabpilot.scoring.model import MODEL_FILE, Model
from tabpilot.search.pool import Pool
from tabpilot.search.trials import Trial

_throwaway = ContextVar("throwaway", default=False)


@contextmanager
def throwaway_runs() -> Iterator[None]:
    """Meanwhile, a run is wanted only for its last model, so it makes no earlier saves and no report."""
    token = _throwaway.set(True)
    try:
        yield
    finally:
        _throwaway.reset(token)


class Progress(Protocol):
    def begin(self, plan: Sequence[str], seconds: float) -> None: ...
    def trial(self, trial: Trial, metric: str, best: float) -> None: ...
    def findings(self, findings: Sequence[Finding]) -> None: ...


@dataclass(frozen=True)
class Results:
    """A run as it stands. `greater_is_better` is by head, and `more` is what its kind of run adds to the record."""

    model: Model
    holdout: pl.DataFrame
    greater_is_better: Sequence[bool]
    rows: int
    validation: str
    findings: Sequence[Finding]
    leaderboard: list[dict[str, Any]]
    more: dict[str, Any] = field(default_factory=dict)


class Keeper:
    """`record` is what experiment.json holds. `started` is the Unix time at which the user's call began."""

    def __init__(self, folder: Path, record: dict[str, Any], started: float, progress: Progress) -> None:
        self.folder, self.record, self.started, self.progress = folder, record, started, progress
        self.status, self.saving_seconds, self._saved_at = "running", 0.0, -math.inf
        self.throwaway = _throwaway.get()

    def begin(self, plan: list[str], seconds: float, findings: Sequence[Finding]) -> None:
        self.record |= {"plan": plan, "expected_seconds": seconds}
        self.progress.begin(plan, seconds)
        self.progress.findings(findings)

    def announce(self, trial: Trial, trials: Sequence[Trial], metric: str, error: Callable[[float], float]) -> None:
        """Tell of a `trial`, beside the best of `trials`."""
        known = [other.score for other in trials if not other.failure and not math.isnan(other.score)]
        self.progress.trial(trial, metric, min(known, key=error, default=math.nan))

    @contextmanager
    def searching(self, workers: Pool) -> Iterator[Path]:
        """Gives a folder for what the workers share. Ctrl-C ends the block, and the run goes on to save what it has."""
        scratch = self.folder / "scratch"
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
            self.status = "finished"
        except KeyboardInterrupt:
            self.status = "interrupted"
        finally:
            workers.close()
            shutil.rmtree(scratch, ignore_errors=True)

    def save_is_due(self, deadline: float, urgent: bool = False) -> bool:
        """Saves take a small share of a search's time, and none of its last seconds."""
        now = time.time()
        due = urgent or now - self._saved_at > max(5, 25 * self.saving_seconds)
        return due and deadline - now > 8 and not self.throwaway

    def save(self, results: Results, began: float) -> None:
        """Write the model, then the record that vouches for it. `began` is when work on the `results` did."""
        results.model.save(self.folder / MODEL_FILE)
        with replacing(self.folder / files.HOLDOUT) as scratch:
            results.holdout.write_parquet(scratch)
        self.record |= {
            "status": self.status,
            "model_id": results.model.id,
            "scores": scores(results.model, results.greater_is_better),
            "seconds": round(time.time() - self.started, 2),
            "rows": results.rows,
            "validation": results.validation,
            "findings": [asdict(finding) for finding in dict.fromkeys(results.findings)],
            "leaderboard": results.leaderboard,
            "features": [],
            "rules": [],
        } | results.more
        files.write_record(self.folder, self.record)
        self._saved_at, self.saving_seconds = time.time(), time.time() - began
