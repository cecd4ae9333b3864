"""One target's actual values beside its predictions: what every evaluation starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding
from tabpilot.metrics.classification import brier_losses, decide

Kind = Literal["probabilities", "scores", "labels", "values"]
CONSTANT = "a constant guess"


@dataclass(frozen=True, eq=False)
class Scored:
    """`y`, `p` and `w` are as metrics take them, and `positions` are the rows' places in the user's table.

    `kind` says what `p` really holds. `strangers` is the weight of rows of a third class that a two-class model
    labelled negative and positive. `guess` is a constant or, for a forecast, the seasonal naive in the shape of `p`.
    `threshold` is a number or, for a model of several classes, an array with one for each.
    """

    target: str
    y: np.ndarray
    p: np.ndarray
    w: np.ndarray
    positions: np.ndarray
    kind: Kind
    classes: tuple[str, ...] = ()
    threshold: Any = 0.5
    costs: Mapping[str, float] = field(default_factory=dict)
    preferred: str | None = None
    inputs: int | None = None
    guess: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: pl.Series | None = None
    strangers: tuple[float, float] = (0, 0)

    @property
    def task(self) -> str:
        return "regression" if self.kind == "values" else "binary" if self.p.shape[1] == 1 else "multiclass"

    @property
    def labels(self) -> np.ndarray:
        return decide(self.p, self.threshold)

    @property
    def rival(self) -> str:
        return CONSTANT if self.guess is None or self.guess.ndim < 2 else "the seasonal naive"

    def losses(self) -> np.ndarray:
        """A squared error for each row, which unlike log loss no single row can swamp."""
        if self.kind == "values":
            return (self.y - self.p[:, 0]) ** 2
        return (self.labels != self.y).astype(float) if self.kind == "scores" else brier_losses(self.y, self.p)

    def constant(self) -> np.ndarray:
        """The prediction to beat: the `guess`, or else these rows' own mean or class shares."""
        if self.guess is not None:
            return self.guess
        if self.task == "multiclass":
            return np.bincount(self.y, self.w, self.p.shape[1]) / self.w.sum()
        return np.array([self.y @ self.w / self.w.sum()])

    def guessed(self) -> Self:
        kind: Kind = "values" if self.kind == "values" else "probabilities"
        return replace(self, p=np.broadcast_to(self.constant(), self.p.shape), kind=kind, threshold=0.5)

    def take(self, rows: np.ndarray) -> Self:
        names = ("y", "p", "w", "positions", "groups", "times", *["guess"] * (self.rival != CONSTANT))
        return replace(self, **{name: values[rows] for name in names if (values := getattr(self, name)) is not None})


def usable_rows(scored: Scored, findings: list[Finding]) -> Scored:
    """Leave out the rows with no actual value or no weight, and say so."""
    labelled = np.isfinite(scored.y) if scored.kind == "values" else scored.y >= 0
    reasons = {f"{scored.target!r} is blank, infinite or unreadable": ~labelled, "their weight is 0": scored.w == 0}
    keep = np.ones(len(scored.y), bool)
    for why, bad in reasons.items():
        if (bad := bad & keep).any():
            rows = listed((scored.positions[bad][:5] + 1).tolist()) + (" and more" if bad.sum() > 5 else "")
            message = f"{bad.sum():,} of {len(bad):,} rows are left out because {why} (rows {rows})."
            findings.append(Finding("rows-dropped", (scored.target,), message))
            keep &= ~bad
    if not keep.any():
        raise TabpilotError(f"No row has both a usable value of {scored.target!r} and a weight above 0.")
    return scored if keep.all() else scored.take(np.flatnonzero(keep))


def count_unseen_as_errors(scored: Scored, unseen: list[str], findings: list[Finding]) -> Scored:
    """Rows coded beyond the model's classes get probability 0 for their own, and a wrong label at any threshold."""
    if not unseen:
        return scored
    rows, y, p = scored.y >= len(scored.classes), scored.y, scored.p
    message = (
        f"The model does not know the {scored.target!r} of {rows.sum():,} of {len(y):,} rows: {listed(unseen)}. "
        "They count as errors"
    )
    if scored.task == "multiclass":
        findings.append(Finding("unseen-class", (scored.target,), f"{message}."))
        threshold = np.append(scored.threshold, [1] * len(unseen)) if np.ndim(scored.threshold) else scored.threshold
        p = np.pad(p, ((0, 0), (0, len(unseen))))
        return replace(scored, p=p, classes=(*scored.classes, *unseen), threshold=threshold)
    findings.append(Finding("unseen-class", (scored.target,), f"{message}: false positives with the highest score."))
    negative, positive = np.bincount(scored.labels[rows], scored.w[rows], 2)
    worst = np.where(rows[:, None], max(1.0, p.max(), scored.threshold), p)
    return replace(scored, y=np.where(rows, 0, y), p=worst, strangers=(negative, positive))
