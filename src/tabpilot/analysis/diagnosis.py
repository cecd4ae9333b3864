"""Why a model is wrong: whether it under-fits or over-fits, and whether more rows would help.

Errors here are squared errors (for classes, the Brier score), since only those divide into bias and variance.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.fitting import Trainer
from tabpilot.analysis.mistakes import slices_verdict, worst_slices
from tabpilot.analysis.reportable import Reportable
from tabpilot.analysis.resampling import plan_splits
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import Scored
from tabpilot.data.infer import infer_schema
from tabpilot.findings import Finding
from tabpilot.search.workers import reusing_workers
from tabpilot.splits.resampling import Pair, out_of_bag, random_parts

UNDER, OVER, BALANCED = "under-fitting", "over-fitting", "well fitted"
WIDE = 0.2
"""The share of the validation error from which a gap or a variance is over-fitting."""
ROOM = 0.05
"""The share of the validation error that a reference model must remove to show under-fitting."""
_SHARES, _BAGS = (1 / 8, 1 / 4, 1 / 2, 1), 8
_ITERATIONS = ("n_estimators", "iterations", "max_iter")


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Reportable):
    """`fit` is "under-fitting", "over-fitting" or "well fitted". `verdicts` sum up each line of evidence."""

    subject: str
    fit: str
    more_rows_help: bool
    verdicts: dict[str, str]
    errors: dict[str, float]
    by_rows: pl.DataFrame
    by_iterations: pl.DataFrame | None
    slices: pl.DataFrame
    findings: list[Finding]

    template = "diagnosis.html"
    exported = (
        "verdict",
        "fit",
        "more_rows_help",
        "verdicts",
        "errors",
        "by_rows",
        "by_iterations",
        "slices",
        "findings",
    )

    @property
    def verdict(self) -> str:
        return f"{self.subject} is {self.fit}. {_rows_advice(self.more_rows_help)}"

    def __repr__(self) -> str:
        return f"<diagnosis: {self.verdict}>"


@reusing_workers()
def diagnose(
    estimator: Any,
    rows: Any,
    target: Any = None,
    *,
    weight_column: str | None = None,
    group_column: str | None = None,
    time_column: str | None = None,
    seed: int = 0,
    trust: bool = False,
) -> Diagnosis:
    """Learning curves, the training gap, bias and variance, and the worst slices. It trains 20 to 30 times."""
    trainer = Trainer.of(
        estimator, Rows.to_divide(rows, target, weight=weight_column, group=group_column, time=time_column), trust
    )
    pairs = plan_splits(trainer, "time" if trainer.rows.clock else "kfold", 3, 1, seed)
    by_rows, held_out = _by_rows(trainer, pairs, seed)
    half, whole = by_rows.tail(2).to_dicts()
    errors = {"training": whole["training"], "validation": whole["validation"], "reference": _reference(trainer, pairs)}
    errors |= _bias_and_variance(trainer, pairs[-1], seed)
    error = errors["validation"] or 1e-300
    gap, room, gain = 1 - errors["training"] / error, 1 - errors["reference"] / error, half["validation"] / error - 1
    gap = gap if errors["validation"] else 0.0
    variance = errors["variance"] / (errors["variance"] + errors["bias_and_noise"] or 1)
    # A model that does worse on its own training rows than another does on new ones lacks capacity, whatever its gap.
    fit = UNDER if errors["reference"] < (1 - ROOM) * errors["training"] else _judge(gap, room)
    helps = fit == OVER or (gain > 0.02 and (fit == BALANCED or gap > WIDE))
    by_iterations, slices = _by_iterations(trainer, pairs[-1]), worst_slices(held_out, trainer.rows.inputs)
    verdicts = {
        "gap": f"Training error is {max(gap, 0):.0%} below validation error, and a reference booster's is "
        f"{abs(room):.0%} {'below' if room > 0 else 'above'} it: {fit}.",
        "rows": f"The last doubling of the rows {'cut' if gain > 0 else 'raised'} validation error by "
        f"{abs(gain / (1 + gain or 1)):.1%}. {_rows_advice(helps)}",
        "iterations": _iterations_verdict(by_iterations),
        "bias_variance": f"Variance is {variance:.0%} of the error, and the rest is bias and noise: "
        f"{_judge(variance, room)}. {_rows_advice(variance > WIDE or helps)}",
        "slices": slices_verdict(slices, len(held_out.y)),
    }
    return Diagnosis(trainer.name, fit, helps, verdicts, errors, by_rows, by_iterations, slices, trainer.findings)


def _judge(instability: float, room: float) -> str:
    return OVER if instability > WIDE else UNDER if room > ROOM else BALANCED


def _rows_advice(helps: bool) -> str:
    return "More rows would help." if helps else "More rows would not help much."


def _error(scored: Scored) -> float:
    return float(scored.losses() @ scored.w / scored.w.sum())


def _by_rows(trainer: Trainer, pairs: list[Pair], seed: int) -> tuple[pl.DataFrame, Scored]:
    """The mean errors at each size, and the last fit's held-out predictions."""
    strata, groups, curve = trainer.strata, trainer.rows.groups(), []
    for share in _SHARES:
        points = []
        for train, held in pairs:
            part = random_parts(strata[train], None if groups is None else groups[train], (share, 1 - share), seed)
            if (part == 0).sum() >= 10 or share >= 0.5:
                fitted = trainer.fit(train[part == 0])
                unseen = trainer.score(fitted, held)
                points.append(((part == 0).sum(), _error(trainer.score(fitted, train[part == 0])), _error(unseen)))
        curve += [np.mean(points, axis=0).tolist()] if len(points) == len(pairs) else []
    table = pl.DataFrame(curve, schema=["rows", "training", "validation"], orient="row")
    return table.with_columns(pl.col("rows").round().cast(pl.Int64)), replace(unseen, positions=held)


def _by_iterations(trainer: Trainer, pair: Pair) -> pl.DataFrame | None:
    settings = trainer.source.get_params() if hasattr(trainer.source, "get_params") else {}
    name = next((key for word in _ITERATIONS for key in settings if key.rpartition("__")[2] == word), None)
    most = settings.get(name) or 100
    if name is None or most < 2:
        return None
    curve = []
    for count in np.unique(np.ceil(most / 2.0 ** np.arange(7))).astype(int).tolist():
        with warnings.catch_warnings(action="ignore"):  # Solvers complain of being stopped early.
            fitted = trainer.fit(pair[0], **{name: count})
        curve.append((count, *(_error(trainer.score(fitted, rows)) for rows in pair)))
    return pl.DataFrame(curve, schema=["iterations", "training", "validation"], orient="row")


def _iterations_verdict(curve: pl.DataFrame | None) -> str:
    if curve is None:
        return "This model has no number of iterations to vary. (An experiment chooses its own by early stopping.)"
    errors = curve["validation"].to_numpy()
    if errors[-1] > 1.02 * errors.min():
        best = curve["iterations"][int(errors.argmin())]
        return f"Validation error is least near {best} iterations and then rises: {OVER}. Stop earlier, or add rows."
    if errors[-1] < 0.98 * errors[-2]:
        return f"Validation error is still falling at the last iteration: {UNDER}. Add iterations before rows."
    return "Validation error has levelled off, so more iterations would change little."


def _bias_and_variance(trainer: Trainer, pair: Pair, seed: int) -> dict[str, float]:
    """Over fits on bootstrap samples. Bias cannot be told from noise without knowing the true function."""
    (train, held), groups = pair, trainer.rows.groups()
    bags = out_of_bag(len(train), None if groups is None else groups[train], _BAGS, seed)
    fits = [trainer.score(trainer.fit(train[bag]), held) for bag, _ in bags]
    columns = [
        dict(zip(one.classes if one.task == "multiclass" else "p", _outputs(one).T, strict=True)) for one in fits
    ]
    names, absent = set().union(*columns), np.zeros(len(held))
    spread = sum(np.var([one.get(name, absent) for one in columns], axis=0, ddof=1) for name in names)
    variance = float(np.average(spread, weights=fits[0].w))
    return {"bias_and_noise": max(0.0, float(np.mean([_error(one) for one in fits])) - variance), "variance": variance}


def _outputs(scored: Scored) -> np.ndarray:
    return scored.labels[:, None] if scored.kind == "scores" else scored.p


def _reference(trainer: Trainer, pairs: list[Pair]) -> float:
    """What a modest gradient booster reaches on the same splits: a ceiling on the error that cannot be removed."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    rows = trainer.rows
    if not hasattr(rows.native, "tocsr"):
        schema, _ = infer_schema(rows.inputs, {}, rows.inputs.columns)
        rows = replace(rows, native=schema.encode(rows.table).block)
    booster = (LGBMClassifier if trainer.classifies else LGBMRegressor)(
        num_leaves=12, learning_rate=0.07, n_jobs=1, verbose=-1
    )
    reference = Trainer(booster, replace(rows, native=rows.native.astype(np.float32)), trainer.classifies, [])
    with warnings.catch_warnings(action="ignore"):
        errors = [
            [_error(reference.score(reference.fit(train, n_estimators=size), held)) for train, held in pairs]
            for size in (30, 150)
        ]
    return float(np.mean(errors, axis=1).min())
