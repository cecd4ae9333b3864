"""The result of judging predictions against actual values, for one target or several."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from tabpilot.analysis import measures, mistakes
from tabpilot.analysis.curves import curves_of
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.scored import CONSTANT, Scored
from tabpilot.errors import counted
from tabpilot.findings import Finding
from tabpilot.metrics.classification import Counts, confusion
from tabpilot.metrics.intervals import Interval, effective_rows
from tabpilot.metrics.panel import RATES, VARIANTS, averages_panel, counts_at

Metrics = dict[str, float | None]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """`metrics` are None where `undefined` gives a reason, and `baselines` are what the `rival` scores.

    With several targets or tags, `targets` holds an evaluation of each and `metrics` are their means.
    `effort` is the bootstrap's number of draws, and the most predictions in each.
    """

    target: str
    rows: int
    headline: str
    metrics: Metrics
    baselines: Metrics
    undefined: dict[str, str] = field(default_factory=dict)
    curves: dict[str, pl.DataFrame] = field(default_factory=dict)
    confusion: pl.DataFrame | None = None
    per_class: pl.DataFrame | None = None
    best_thresholds: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    targets: dict[str, "Evaluation"] = field(default_factory=dict)
    requirements: dict[str, bool] = field(default_factory=dict)
    subject: str = "the predictions"
    scored: Scored | None = None
    inputs: pl.DataFrame | None = None
    effort: tuple[int, int] = (200, 50_000)

    template = "evaluation.html"
    exported = (
        *("target", "rows", "verdict", "passed", "requirements", "metrics", "baselines", "intervals", "undefined"),
        *("positive_class", "threshold", "best_thresholds", "confusion", "per_class", "findings", "targets"),
    )

    @property
    def passed(self) -> bool:
        """Whether every requirement is met."""
        return all(self.requirements.values())

    @property
    def rival(self) -> str:
        return self.scored.rival if self.scored else CONSTANT

    @property
    def positive_class(self) -> str | None:
        return self.scored.classes[1] if self.scored and self.scored.task == "binary" else None

    @property
    def threshold(self) -> float | None:
        return self.scored.threshold if self.scored and self.scored.task == "binary" else None

    @property
    def metric_groups(self) -> tuple[list[str], list[str]]:
        """The names of the main metrics, and of their variants: at the best threshold, or averaged another way."""
        variants = [name for name in self.metrics if name.rpartition("_")[2] in VARIANTS]
        return [name for name in self.metrics if name not in variants], variants

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """95% intervals by metric, worked out on first use."""
        return measures.intervals(self.scored, self.metrics, *self.effort) if self.scored else {}

    @cached_property
    def costliest(self) -> pl.DataFrame | None:
        """The ten rows that add most to the loss."""
        return mistakes.costliest_rows(self.scored) if self.scored else None

    @cached_property
    def slices(self) -> pl.DataFrame | None:
        """The ranges and levels of the input columns with clearly more error than other rows."""
        known = self.scored and self.inputs is not None and self.inputs.width
        return mistakes.worst_slices(self.scored, self.inputs) if known else None  # type: ignore[arg-type]

    @property
    def slices_verdict(self) -> str | None:
        return None if self.slices is None else mistakes.slices_verdict(self.slices, self.rows)

    @property
    def verdict(self) -> str:
        """The result in a few plain sentences."""
        unmet = [text for text, met in self.requirements.items() if not met]
        lines = [f"Not good enough: it fails {' and '.join(unmet)}."] if unmet else []
        lines += ["Good enough: it meets every requirement."] if self.requirements and not unmet else []
        return " ".join([*lines, self._headline_sentence(), *self.plain_words()])

    def plain_words(self) -> list[str]:
        m, words = self.metrics, []
        if self.scored is None:
            return []
        if self.positive_class is not None and m["recall"] is not None and m["specificity"] is not None:
            words.append(
                f"It finds {m['recall']:.1%} of the {self.positive_class!r} rows and clears {m['specificity']:.1%} of "
                f"the others: {m['accuracy']:.1%} right overall."
            )
        elif "accuracy" in m:
            words.append(f"It labels {m['accuracy']:.1%} of rows correctly.")
        elif "naive_mae" in m:
            words.append(
                f"It is off by {m['mae']:,.5g} on average, and the seasonal naive by {m['naive_mae']:,.5g}. "
                f"Its intervals hold {m['coverage']:.1%} of the values."
            )
        elif m["r2"] is not None:
            words.append(f"It is off by {m['mae']:,.5g} on average and explains {max(m['r2'], 0):.1%} of the variance.")
        if (skill := m.get("logloss_skill")) is not None:
            words.append(f"It {'removes' if skill >= 0 else 'adds'} {abs(skill):.0%} of a constant guess's log loss.")
        return words

    def _headline_sentence(self) -> str:
        name, value, guess = self.headline, self.metrics[self.headline], self.baselines.get(self.headline)
        if value is None:
            return f"On {counted(self.rows, 'row')}, {name} is undefined because {self.undefined[name]}."
        text = f"On {counted(self.rows, 'row')}, {'the mean ' if self.targets else ''}{name} is {value:,.5g}"
        if name in self.intervals:
            text += " (95% interval {:,.5g} to {:,.5g})".format(*self.intervals[name])
        return text + ("." if guess is None else f"; {self.rival} scores {guess:,.5g}.")

    def __repr__(self) -> str:
        rows = counted(self.rows, "row")
        return f"<evaluation of {self.target!r} on {rows}: {self.headline} {self.metrics[self.headline]}>"


def defined(panel: Mapping[str, float]) -> Metrics:
    return {name: float(value) if math.isfinite(value) else None for name, value in panel.items()}


def headline_of(scored: Scored, metrics: Metrics) -> str:
    """The model's own metric if it is built in and defined, or else the task's usual one."""
    return next(
        name for name in (scored.preferred or "", *measures.HEADLINES[scored.task]) if metrics.get(name) is not None
    )


def evaluate_target(scored: Scored, inputs: pl.DataFrame | None = None) -> Evaluation:
    measured = measures.measure(scored)
    metrics, guesses = defined(measured.metrics), defined(measures.baseline(scored))
    undefined = {name: measures.why_undefined(name, scored) for name, value in metrics.items() if value is None}
    headline, tables = headline_of(scored, metrics), (None, None)
    if scored.classes:
        if measured.running:
            counts = counts_at(measured.running, scored.threshold)
            matrix = np.array([[counts.tn, counts.fp], [counts.fn, counts.tp]])
        else:
            matrix = confusion(scored.y, scored.p, scored.w, scored.threshold)
        tables = (mistakes.confusion_table(matrix, scored), mistakes.per_class_table(matrix, scored, measured.rankings))  # type: ignore[assignment]
    return Evaluation(
        scored.target,
        len(scored.y),
        headline,
        metrics,
        {name: guesses[name] for name in metrics},
        undefined,
        curves_of(scored, measured.running, headline),
        *tables,
        measured.thresholds,
        undefined_findings(scored.target, undefined) + _baseline_findings(scored, metrics),
        scored=scored,
        inputs=inputs,
    )


def undefined_findings(target: str, undefined: Mapping[str, str]) -> list[Finding]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in undefined.items():
        by_reason.setdefault(reason, []).append(name)
    by_reason.pop("the number of inputs is unknown", None)
    return [
        Finding("undefined-metric", (target,), f"For {target!r}, {', '.join(names)}: undefined because {why}.", "note")
        for why, names in by_reason.items()
    ]


def _baseline_findings(scored: Scored, metrics: Metrics) -> list[Finding]:
    """Two-class scores are judged by their ranking, and others by their squared error."""
    if not np.ptp(scored.y):
        return []
    if scored.task == "binary":
        share, rows = float(scored.y.mean()), effective_rows(scored.w)
        gain = (metrics["auc"] if scored.kind != "labels" else metrics["balanced_accuracy"]) - 0.5  # type: ignore[operator]
        error = math.sqrt(1 / (12 * rows * share * (1 - share)))
    else:
        guessed = scored.guessed()
        saved = guessed.losses() - scored.losses()
        if scored.kind == "labels":
            saved = (scored.labels == scored.y).astype(float) - (guessed.labels == scored.y)
        gain = saved @ scored.w / scored.w.sum()
        error = np.linalg.norm((saved - gain) * scored.w) / scored.w.sum()
    message = f"On these rows the predictions of {scored.target!r} are no better than {scored.rival}, beyond chance."
    return [] if gain > 1.96 * error else [Finding("no-better-than-baseline", (scored.target,), message)]


def evaluate_together(name: str, scored: Sequence[Scored], inputs: pl.DataFrame | None = None) -> Evaluation:
    """Each target alone, and overall. A mean is over the targets for which its metric is defined."""
    parts = [evaluate_target(one, inputs) for one in scored]
    if len(parts) == 1:
        return parts[0]
    metrics, baselines = _means([part.metrics for part in parts]), _means([part.baselines for part in parts])
    if all(one.task == "binary" for one in scored):
        metrics |= _pooled(scored)
        baselines |= _pooled([one.guessed() for one in scored])
    return Evaluation(
        name,
        int(np.count_nonzero(np.bincount(np.concatenate([one.positions for one in scored])))),
        parts[0].headline,
        metrics,
        baselines,
        {metric: why for part in parts for metric, why in part.undefined.items() if metrics[metric] is None},
        per_class=pl.DataFrame(
            [{"target": part.target, "rows": part.rows, **_main_metrics(part)} for part in parts],
            infer_schema_length=None,
        ),
        findings=[finding for part in parts for finding in part.findings],
        targets={part.target: part for part in parts},
    )


def _main_metrics(part: Evaluation) -> Metrics:
    names = (part.headline, "logloss", "accuracy", "precision", "recall", "f1", "mae", "r2")
    positives = {"positives": int((part.scored.y == 1).sum())} if part.scored and part.positive_class else {}
    return positives | {name: part.metrics[name] for name in names if name in part.metrics}


def _means(panels: list[Metrics]) -> Metrics:
    names = dict.fromkeys(name for panel in panels for name in panel)
    known = {name: [value for panel in panels if (value := panel.get(name)) is not None] for name in names}
    return {name: sum(values) / len(values) if values else None for name, values in known.items()}


def _pooled(scored: Sequence[Scored]) -> Metrics:
    """The metrics of several two-class decisions about each row."""
    tn, fp, fn, tp = np.array([confusion(one.y, one.p, one.w, one.threshold).ravel() for one in scored]).T
    size = max(one.positions.max() for one in scored) + 1
    w, wrong = np.zeros(size), np.zeros(size, bool)
    for one in scored:
        w[one.positions] = one.w
        wrong[one.positions] |= one.labels != one.y
    averages = averages_panel(Counts(tp, fp, fn, tn))
    shares = {"exact_match": ~wrong @ w / w.sum(), "hamming_loss": (fp + fn).sum() / (tn + fp + fn + tp).sum()}
    return defined(
        shares | {f"{name}_{how}": averages[f"{name}_{how}"] for name in RATES for how in ("micro", "weighted")}
    )
