"""What a search has done, on disk. Resuming, the leaderboard and saving any entry all follow from it."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabpilot.archive import read_archive, write_archive
from tabpilot.recipes.contracts import Feature
from tabpilot.scoring.steps import Mean, Step
from tabpilot.search.problem import Derived
from tabpilot.search.trials import Trial


class Journal:
    """Each record is a file that is written whole or not at all. `journal.jsonl` has a line for each, to watch."""

    def __init__(self, folder: Path, trust: bool = False) -> None:
        self.folder, self.trust = folder, trust
        self.trials = [read_archive(path, Trial) for path in sorted(folder.glob("trials/[0-9]*.trial"))]
        self.derived = [read_archive(path, Derived, trust) for path in sorted(folder.glob("features/[0-9]*.features"))]
        self.makers = {feature.name: derived for derived in self.derived for feature in derived.outputs}
        self.unreadable: set[object] = set()
        """The keys of the readings that this run has failed to make."""
        self.readings: dict[str, Any] = {}
        """The workers' stand-in for each reading that has been computed. These last only as long as the run."""

    def add_trial(self, trial: Trial, step: Step | None) -> None:
        if step is not None:
            write_archive(self._path(trial, "step"), step, compress=False)
        write_archive(self._path(trial, "trial"), trial, compress=False)
        self.trials.append(trial)
        line = {
            "trial": trial.name,
            "target": trial.target,
            "score": None if math.isnan(trial.score) else trial.score,
            "seconds": round(trial.seconds, 3),
            "failure": trial.failure,
            **{part: getattr(trial.candidate, part) for part in ("recipe", "options", "rows", "repeat", "seed")},
            "iterations": trial.iterations,
            "cut_short": trial.cut_short,
            "features": [feature.name for feature in trial.candidate.features],
            "importance": None if trial.importance is None else [float(f"{one:.4g}") for one in trial.importance],
        }
        with (self.folder / "journal.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(line, ensure_ascii=False), file=file)

    def add_derived(self, derived: Derived, columns: tuple[Feature, ...]) -> Derived:
        """Keep new features, under names that neither the user's `columns` nor other features have."""
        taken, outputs = {*self.makers, *(column.name for column in columns)}, []
        for feature in derived.outputs:
            while feature.name in taken:
                feature = replace(feature, name=f"{feature.name}′")
            taken.add(feature.name)
            outputs.append(feature)
        derived = replace(derived, outputs=tuple(outputs))
        write_archive(self.folder / f"features/{len(self.derived):05}.features", derived, compress=False)
        self.derived.append(derived)
        self.makers |= {feature.name: derived for feature in outputs}
        return derived

    def step(self, trial: Trial, folds: Iterable[int] = (0,)) -> Step:
        """The mean of some of the trial's fold models."""
        stored = read_archive(self._path(trial, "step"), Mean, self.trust)
        return Mean.of([stored.steps[fold] for fold in folds])

    def finished(self, target: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.target == target and trial.failure is None]

    def _path(self, trial: Trial, kind: str) -> Path:
        return self.folder / f"trials/{trial.number:05}.{kind}"
