"""Training again on some of the rows: a scikit-learn estimator, or the features and models of an experiment."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl

import tabpilot
from tabpilot.analysis.predictors import open_predictor, score_rows
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Scored
from tabpilot.data.numbers import as_number
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, blaming
from tabpilot.experiment.keeper import throwaway_runs
from tabpilot.experiment.results import Experiment, open_experiment
from tabpilot.findings import Finding


@dataclass(frozen=True, eq=False)
class Trainer:
    """What is trained, and the rows that it may be trained and scored on."""

    source: Any
    rows: Rows
    classifies: bool
    findings: list[Finding]

    @classmethod
    def of(cls, source: Any, rows: Rows, trust: bool = False) -> Self:
        if isinstance(source, str | os.PathLike):
            source = open_experiment(Path(source), trust) if Path(source).is_dir() else open_predictor(source, trust)
        if isinstance(source, Experiment):
            head, *others = source.model.heads
            if others or source.model.tags or source.settings.unsupervised:
                raise TabpilotError("This needs an experiment with one target.")
            rows = Rows.of(rows.table, head.task.target, **rows.with_defaults(source.model.roles).roles)
            classifies = head.task.name != "regression"
        elif hasattr(source, "fit"):
            from sklearn.base import is_classifier

            classifies = is_classifier(source)
        else:
            raise TabpilotError("This trains again, so it needs an estimator or an experiment's folder, not a model.")
        usable = np.isfinite(strata_by_outcome(rows.actual, classifies)) & (rows.weights() > 0)
        usable &= np.isfinite(rows.moments()) if rows.clock else True
        if not usable.any():
            raise TabpilotError(f"No row has a usable value of {rows.actual.name!r}.")
        message = (
            f"{(~usable).sum():,} of {len(usable):,} rows are left out because they have no target, weight or time "
            f"(first: row {usable.argmin() + 1})."
        )
        findings = [] if usable.all() else [Finding("rows-dropped", rows.targets, message)]
        return cls(source, rows.take(np.flatnonzero(usable)), classifies, findings)

    @property
    def name(self) -> str:
        return self.source.folder.name if isinstance(self.source, Experiment) else type(self.source).__name__

    @property
    def strata(self) -> np.ndarray:
        return strata_by_outcome(self.rows.actual, self.classifies)

    def fit(self, positions: np.ndarray, **parameters: Any) -> Any:
        rows = self.rows.take(positions)
        if isinstance(self.source, Experiment):
            with TemporaryDirectory() as folder, throwaway_runs():
                fitted = tabpilot.refit(self.source.folder, rows.table, trust=self.source.trust, out=folder, quiet=True)
                if fitted.record["status"] == "interrupted":  # The run took Ctrl-C for itself, and kept a lesser model.
                    raise KeyboardInterrupt
                return fitted.model
        from sklearn.base import clone

        with blaming(f"Fitting {self.name}"):
            estimator = clone(self.source).set_params(**parameters)
            y = (natural_type(rows.actual) if self.classifies else as_number(rows.actual)).to_numpy()
            route = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
            weights = {f"{route}sample_weight": rows.weights()} if "weight" in rows.roles else {}
            return estimator.fit(rows.features(estimator), y, **weights)

    def score(self, fitted: Any, positions: np.ndarray) -> Scored:
        noticed: list[Finding] = []
        (scored,) = score_rows(fitted, self.rows.take(positions), noticed)
        if all(known.code != "unseen-class" for known in self.findings):
            self.findings.extend(finding for finding in noticed if finding.code == "unseen-class")
        return scored


def strata_by_outcome(actual: pl.Series, classes: bool) -> np.ndarray:
    """A number for each row that splits are balanced on, or NaN for a blank."""
    values = natural_type(actual)
    values = values.fill_nan(None) if values.dtype.is_float() else values
    return as_number(values.rank("dense") if classes else values).to_numpy()
