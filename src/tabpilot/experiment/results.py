"""An experiment, as read from its folder."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError
from tabpilot.experiment import folder as files
from tabpilot.findings import Finding
from tabpilot.metrics.score import Score
from tabpilot.scoring.model import Model, load
from tabpilot.settings import Settings, make_settings


class Experiment:
    """A run's results. `record` holds its plan, a hash of its data, library versions and the model's id."""

    def __init__(self, folder: Path, trust: bool = False) -> None:
        self.folder, self.trust = folder, trust
        self.record: dict[str, Any] = files.read_record(folder)

    @cached_property
    def model(self) -> Model:
        return load(self.folder, self.trust)

    @property
    def settings(self) -> Settings:
        return make_settings(**self.record["settings"])

    @property
    def scores(self) -> dict[str, Score]:
        """The estimate for new rows, by target."""
        return {head.task.target: head.score for head in self.model.heads}

    @property
    def score(self) -> Score:
        """The estimate for new rows. With several targets or tags that share a metric, the mean of theirs."""
        scores = list(self.scores.values())
        if len({score.metric for score in scores}) > 1:
            raise TabpilotError("These targets have different metrics. Use scores, which has one for each.")
        value, low, high, baseline = np.mean([(s.value, s.low, s.high, s.baseline) for s in scores], axis=0).tolist()
        return replace(scores[0], value=value, low=low, high=high, baseline=baseline)

    @property
    def test_metrics(self) -> dict[str, Any] | None:
        """Every metric on the `test` table, if one was given."""
        return self.record.get("test_metrics")

    @property
    def leaderboard(self) -> pl.DataFrame:
        return pl.DataFrame(self.record["leaderboard"], schema_overrides={"score": pl.Float64, "failure": pl.String})

    @property
    def findings(self) -> list[Finding]:
        return [Finding(**finding) for finding in self.record["findings"]]

    @property
    def holdout_predictions(self) -> pl.DataFrame:
        return pl.read_parquet(self.folder / files.HOLDOUT, glob=False)

    @property
    def report(self) -> Path:
        return self.folder / files.REPORT

    def model_for(self, entry: str | int) -> Model:
        """One leaderboard entry, by name or number, as a model of its own with its own audited score."""
        from tabpilot.experiment.recipes import added_recipes
        from tabpilot.experiment.replay import entry_model

        with added_recipes(self.settings, self) as added:
            return entry_model(self, entry, added)

    def _repr_html_(self) -> str:
        from tabpilot.report.pages import framed

        return framed(self.report.read_text(encoding="utf-8"))

    def __repr__(self) -> str:
        return f"<tabpilot experiment in {self.folder}: {'; '.join(map(str, self.scores.values()))}>"


def open_experiment(folder: str | Path, trust: bool = False) -> Experiment:
    """`trust` allows the code of any custom recipes in the folder to run."""
    return Experiment(Path(folder).resolve(), trust)
