"""Every metric of a task at once, from one sort and one confusion matrix, and what each of them means."""

from collections.abc import Callable, Mapping

import numpy as np

from tabpilot.metrics import classification as c
from tabpilot.metrics.catalogue import METRICS, metrics_for
from tabpilot.metrics.forecast import MEANINGS
from tabpilot.metrics.ranking import Running, area, precision_area, running_counts, steps, widest_gap

Panel = dict[str, float]
MERITS = {name: metric.merit for name, metric in METRICS.items() if metric.merit}
RATES: dict[str, Callable[[c.Counts], np.ndarray]] = {
    "precision": c.Counts.precision,
    "recall": c.Counts.recall,
    "specificity": c.Counts.specificity,
    **{name: MERITS[name] for name in ("f05", "f1", "f2")},
}
_MEANINGS = {name: metric.meaning for name, metric in METRICS.items()} | {
    **MEANINGS,
    "error_rate": "The share of rows labelled wrongly.",
    "precision": "The share of the rows labelled positive that are positive.",
    "recall": "The share of positive rows that are found. The rest are false negatives (type II errors).",
    "specificity": "The share of negative rows labelled negative. The rest are false positives (type I errors).",
    "expected_cost": "The mean cost of a row's errors. Each costs 1 unless costs are given.",
    "logloss_skill": "The share of a constant guess's log loss that the model removes.",
    "adjusted_r2": "R² with a charge for each input column.",
    "exact_match": "The share of rows with every label right.",
    "hamming_loss": "The share of all labels that are wrong.",
    "silhouette": "How much nearer rows are to their own cluster than to the next: from -1 to 1.",
    "dunn": "The least distance between two clusters over the greatest within one.",
}
VARIANTS = {
    "max": "at the threshold that is best on these rows",
    "min": "at the threshold that is best on these rows",
    "macro": "with every class counting the same",
    "micro": "over all decisions pooled",
    "weighted": "with each class counting by its size",
}
_BOUNDS = {name: metric.bounds for name, metric in METRICS.items()} | {
    **dict.fromkeys(("expected_cost", "dunn", "wape", "mase", "pinball", "naive_mae"), (0, np.inf)),
    **dict.fromkeys(("adjusted_r2", "logloss_skill"), (-np.inf, 1)),
    **dict.fromkeys(("brier", "smape"), (0, 2)),
    "silhouette": (-1, 1),
}


def bounds(name: str) -> tuple[float, float]:
    """The least and the most that a built-in metric can be."""
    base, _, variant = name.rpartition("_")
    return _BOUNDS.get(base if variant in VARIANTS else name, (0, 1))


def meaning(name: str) -> str:
    """One line on a metric, or nothing for a name that is not built in."""
    base, _, variant = name.rpartition("_")
    if name not in _MEANINGS and base in _MEANINGS and variant in VARIANTS:
        return f"{base} {VARIANTS[variant]}."
    return _MEANINGS.get(name, "")


def regression_panel(y: np.ndarray, p: np.ndarray, w: np.ndarray, inputs: int | None = None) -> Panel:
    panel = {metric.name: metric(y, p, w) for metric in metrics_for("regression")}
    panel["gini"] = panel.pop("gini")
    if y.min() < 0:
        panel["rmsle"] = np.nan
    spare = 0 if inputs is None else len(y) - inputs - 1
    return panel | {"adjusted_r2": 1 - (1 - panel["r2"]) * (len(y) - 1) / spare if spare > 0 else np.nan}


@np.errstate(invalid="ignore", divide="ignore")
def ranking_panel(tp: np.ndarray, fp: np.ndarray) -> Panel:
    auc = area(tp, fp)
    return {"auc": auc, "gini": 2 * auc - 1, "aucpr": precision_area(tp, fp), "ks": widest_gap(tp, fp)}


def probability_panel(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> Panel:
    return {name: METRICS[name](y, p, w) for name in ("logloss", "brier")}


@np.errstate(invalid="ignore", divide="ignore")
def decision_panel(counts: c.Counts, costs: Mapping[str, float]) -> Panel:
    """The metrics of two-class labels, from the counts at one threshold."""
    panel = {"accuracy": counts.accuracy(), "error_rate": 1 - counts.accuracy()}
    panel |= {name: rate(counts) for name, rate in (MERITS | RATES).items()} | {"expected_cost": _cost(counts, costs)}
    if not (counts.tp + counts.fn) * (counts.tn + counts.fp):
        panel["mcc"] = np.array(np.nan)
    return {name: float(value) for name, value in panel.items()}


def counts_at(running: Running, threshold: float) -> c.Counts:
    scores, tp, fp = running
    above = len(scores) - np.searchsorted(scores[::-1], threshold)
    found, alarms = (tp[above - 1], fp[above - 1]) if above else (np.float64(0), np.float64(0))
    return c.Counts(found, alarms, tp[-1] - found, fp[-1] - alarms)  # type: ignore[arg-type]


@np.errstate(invalid="ignore", divide="ignore")
def best_panel(running: Running, costs: Mapping[str, float]) -> tuple[Panel, Panel]:
    """Each threshold metric at its best, and the threshold there. Infinity means labelling no row positive."""
    scores, tp, fp = running
    # No best can lie where the last step found no positive, or where the next adds no negative.
    corners = np.flatnonzero((steps(tp)[:-1] > 0) & (fp[1:] > fp[:-1]))
    corners = np.append(corners, len(tp) - 1)
    counts = c.Counts.along(np.append(0, tp[corners]), np.append(0, fp[corners]))
    thresholds = np.append(np.inf, scores[corners])
    values, places = {}, {}
    for name, merit in [*MERITS.items(), ("expected_cost", lambda counts: -_cost(counts, costs))]:
        merits = merit(counts)
        best = int(np.argmax(np.where(np.isnan(merits), -np.inf, merits)))
        key, sign = (f"{name}_max", 1) if name in MERITS else (f"{name}_min", -1)
        values[key], places[key] = sign * float(merits[best]), float(thresholds[best])
    if not tp[-1] * fp[-1]:
        values["mcc_max"] = np.nan
    return values, places


@np.errstate(invalid="ignore", divide="ignore")
def averages_panel(counts: c.Counts) -> Panel:
    """Macro, micro and weighted means over the classes that occur or are predicted. An undefined rate counts as 0."""
    support = counts.tp + counts.fn
    used = support + counts.fp > 0
    pooled = c.Counts(*(part.sum() for part in (counts.tp, counts.fp, counts.fn, counts.tn)))
    panel = {}
    for name, rate in RATES.items():
        rates = rate(counts)
        rates[np.isnan(rates)] = 0
        panel[f"{name}_macro"] = rates @ used / used.sum()
        panel[f"{name}_micro"] = float(rate(pooled))
        panel[f"{name}_weighted"] = rates @ support / support.sum()
    return panel


@np.errstate(invalid="ignore", divide="ignore")
def class_rankings(y: np.ndarray, p: np.ndarray, w: np.ndarray) -> dict[str, np.ndarray]:
    """AUC and AUCPR of each class against the rest."""
    each = [running_counts(y == k, p[:, k], w)[1:] for k in range(p.shape[1])]
    return {"auc": np.array([area(*one) for one in each]), "aucpr": np.array([precision_area(*one) for one in each])}


@np.errstate(invalid="ignore", divide="ignore")
def multiclass_panel(matrix: np.ndarray, rankings: Mapping[str, np.ndarray]) -> Panel:
    """Plain `auc`, `precision`, `f1` and their kin are the macro means."""
    support, accuracy = matrix.sum(axis=1), matrix.trace() / matrix.sum()
    present, averages = support > 0, averages_panel(c.class_counts(matrix))
    return {
        **{name: values[present].mean() for name, values in rankings.items()},
        "accuracy": accuracy,
        "error_rate": 1 - accuracy,
        "balanced_accuracy": c.mean_recall(matrix),
        **{name: averages[f"{name}_macro"] for name in RATES},
        "mcc": c.multiclass_mcc(matrix) if present.sum() > 1 else np.nan,
        **averages,
        **{f"{name}_weighted": values[present] @ support[present] / support.sum() for name, values in rankings.items()},
    }


def _cost(counts: c.Counts, costs: Mapping[str, float]) -> np.ndarray:
    total = costs.get("false_positive", 1) * counts.fp + costs.get("false_negative", 1) * counts.fn
    return total / (counts.tp + counts.fp + counts.fn + counts.tn)
