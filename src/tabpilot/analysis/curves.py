"""The tables behind the charts."""

import numpy as np
import polars as pl

from tabpilot.analysis.measures import measure
from tabpilot.analysis.scored import Scored
from tabpilot.metrics.ranking import Running, running_counts, steps
from tabpilot.scoring.sketches import some_rows
from tabpilot.splits.folds import time_blocks

Curves = dict[str, pl.DataFrame]
MOST_POINTS, MOST_CLASSES, PERIODS = 10_000, 12, 12
TOP_SHARES = np.array([0.01, 0.02, 0.05, *np.arange(1, 11) / 10])


def curves_of(scored: Scored, running: Running | None, metric: str) -> Curves:
    if scored.task == "regression":
        curves = _regression_curves(scored)
    elif scored.kind == "labels":
        curves = {}
    elif running is None:
        curves = _class_curves(scored)
    else:
        curves = _ranking_curves(running, scored.kind == "probabilities") | {"thresholds": _thresholds(scored, running)}
    return curves if scored.times is None else curves | {"by_period": _by_period(scored, scored.times, metric)}


def _ranking_curves(running: Running, calibrated: bool) -> Curves:
    scores, tp, fp = running
    seen = tp + fp
    curves = {"calibration": _bands(running, seen, _tenths(scores))} if calibrated else {}
    if not tp[-1] * fp[-1]:
        return curves
    kept = _landmarks(seen)
    threshold, found, alarms = np.append(np.inf, scores[kept]), np.append(0, tp[kept]), np.append(0, fp[kept])
    tpr, fpr, share = found / tp[-1], alarms / fp[-1], (found + alarms) / seen[-1]
    precision = found[1:] / (found + alarms)[1:]
    deciles = np.searchsorted(seen, seen[-1] * np.arange(1, 10) / 10 * (1 - 1e-12)) + 1
    bands = _bands(running, seen, deciles).with_columns(
        lift=pl.col("actual") * seen[-1] / tp[-1], gain=(pl.col("actual") * pl.col("rows")).cum_sum() / tp[-1]
    )
    return {
        "roc": pl.DataFrame({"threshold": threshold, "fpr": fpr, "tpr": tpr}),
        "precision_recall": pl.DataFrame({"threshold": threshold[1:], "recall": tpr[1:], "precision": precision}),
        "gains": pl.DataFrame({"threshold": threshold, "share": share, "gain": tpr}),
        "lift": _lift(running, seen),
        "ks": pl.DataFrame({"threshold": threshold, "share": share, "tpr": tpr, "fpr": fpr, "gap": abs(tpr - fpr)}),
        **curves,
        "score_bands": bands,
    }


def _landmarks(seen: np.ndarray) -> np.ndarray:
    """Every threshold, or if there are very many, the first hundred and others evenly through the rows."""
    if len(seen) <= MOST_POINTS:
        return np.arange(len(seen))
    return np.union1d(np.arange(100), np.searchsorted(seen, np.linspace(0, seen[-1], MOST_POINTS - 100)))


def _lift(running: Running, seen: np.ndarray) -> pl.DataFrame:
    """A cut through tied scores takes its fair share of their positives, whatever order the rows came in."""
    scores, tp, _ = running
    wanted = TOP_SHARES * seen[-1]
    at = np.searchsorted(seen, wanted)
    seen_before, tp_before = (np.where(at > 0, total[at - 1], 0) for total in (seen, tp))
    gain = (tp_before + (tp[at] - tp_before) * (wanted - seen_before) / (seen[at] - seen_before)) / tp[-1]
    return pl.DataFrame({"share": TOP_SHARES, "threshold": scores[at], "gain": gain, "lift": gain / TOP_SHARES})


def _tenths(scores: np.ndarray) -> np.ndarray:
    return len(scores) - np.searchsorted(scores[::-1], np.arange(1, 10) / 10, "right")


def _bands(running: Running, seen: np.ndarray, cuts: np.ndarray) -> pl.DataFrame:
    """The mean prediction and outcome of each run of scores between `cuts`, from the top down."""
    scores, tp, _ = running
    edges = np.union1d([0, len(scores)], cuts)
    starts, ends = edges[:-1], edges[1:] - 1
    rows = steps(seen[ends])
    predicted, actual = np.add.reduceat(steps(seen) * scores, starts) / rows, steps(tp[ends]) / rows
    return pl.DataFrame(
        {"lowest": scores[ends], "highest": scores[starts], "rows": rows, "predicted": predicted, "actual": actual}
    )


def _thresholds(scored: Scored, running: Running) -> pl.DataFrame:
    """The confusion matrix at round thresholds and at the model's own."""
    scores, tp, fp = running
    grid = np.arange(101) / 100 if scored.kind == "probabilities" else np.linspace(scores[-1], scores[0], 101)
    grid = np.union1d(grid, [scored.threshold])
    above = len(scores) - np.searchsorted(scores[::-1], grid)
    found, alarms = (np.where(above > 0, total[above - 1], 0) for total in (tp, fp))
    return pl.DataFrame({"threshold": grid, "tp": found, "fp": alarms, "fn": tp[-1] - found, "tn": fp[-1] - alarms})


def _class_curves(scored: Scored) -> Curves:
    """Each of the largest classes against the rest, told apart by a `class` column."""
    support, parts = np.bincount(scored.y, scored.w), dict[str, list[pl.DataFrame]]()
    for k in np.sort(np.argsort(-support, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(support))]):
        for name, table in _ranking_curves(running_counts(scored.y == k, scored.p[:, k], scored.w), True).items():
            parts.setdefault(name, []).append(
                table.insert_column(0, pl.Series("class", [scored.classes[k]] * len(table)))
            )
    return {name: pl.concat(tables) for name, tables in parts.items()}


def _regression_curves(scored: Scored) -> Curves:
    some, predicted, w = scored.take(some_rows(len(scored.y), MOST_POINTS)), scored.p[:, 0], scored.w
    points = pl.DataFrame({"row": some.positions, "predicted": some.p[:, 0], "actual": some.y})
    band = np.searchsorted(np.unique(np.quantile(some.p, np.arange(1, 10) / 10)), predicted)
    rows, *sums = (np.bincount(band, values)[np.bincount(band) > 0] for values in (w, w * predicted, w * scored.y))
    return {
        "actual_vs_predicted": points,
        "residuals": points.select("row", "predicted", residual=pl.col("actual") - pl.col("predicted")),
        "calibration": pl.DataFrame({"rows": rows, "predicted": sums[0] / rows, "actual": sums[1] / rows}),
    }


def _by_period(scored: Scored, times: pl.Series, metric: str) -> pl.DataFrame:
    """Periods with like numbers of rows. Rows with no time come last, as a period of their own."""
    clock = times.to_physical().cast(pl.Float64).to_numpy()
    timed, period = ~np.isnan(clock), np.full(len(clock), PERIODS)
    period[timed] = time_blocks(clock[timed], int(np.clip(timed.sum() // 50, 2, PERIODS)))
    parts = [np.flatnonzero(period == k) for k in np.unique(period)]
    values = [measure(scored.take(rows), best=False).metrics[metric] for rows in parts]
    spans = {"start": [times[rows].min() for rows in parts], "end": [times[rows].max() for rows in parts]}
    return pl.DataFrame(spans | {"rows": [len(rows) for rows in parts], metric: values}).fill_nan(None)
