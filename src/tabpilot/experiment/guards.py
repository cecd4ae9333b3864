"""Things about the rows that would make a score mislead: copies, dependence, and rare classes."""

import numpy as np

from tabpilot.errors import listed
from tabpilot.experiment.dataset import Dataset, Target
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature
from tabpilot.scoring.sketches import Fingerprint, some_rows
from tabpilot.scoring.steps.lookup import number_rows
from tabpilot.settings import Settings
from tabpilot.tasks.classification import Classification


def copy_groups(data: Dataset, findings: list[Finding]) -> np.ndarray | None:
    """Groups that keep exact copies of a row in one fold, or None if rows repeat only as they naturally would.

    Repeats are natural if shuffling each column apart gives about as many, or if they are one very common record.
    """
    block = data.block[: data.training]
    texts = [column.name for column in data.schema.columns if column.kind == "text"]
    if texts:
        block = np.column_stack([block, *(data.parsed[name][: data.training].rank("dense") for name in texts)])
    record = number_rows(block)
    sizes = np.bincount(record)
    if len(sizes) == len(record):
        return None
    common = sizes[record] > max(20, 0.02 * len(record))
    copies = int((~common).sum()) - len(np.unique(record[~common]))
    shuffled = number_rows(np.random.default_rng(0).permuted(block[~common], axis=0))
    if copies <= 2 * (len(shuffled) - shuffled.max(initial=-1) - 1) or len(sizes) < 20:
        return None
    apart = data.groups is None and data.folds is None and data.times is None and data.training == len(data.block)
    message = f"{copies:,} of {len(record):,} training rows are exact copies of another in every input."
    message += " Copies are kept in one fold, so that the score is for rows that are really new." if apart else ""
    findings.append(Finding("duplicate-rows", (), message, "warning" if copies > 0.01 * len(record) else "note"))
    return np.where(common, len(sizes) + np.arange(len(record)), record)


def overlap_findings(data: Dataset) -> list[Finding]:
    """Say so if rows of the validation table are in the training table too."""
    if data.training == len(data.block):
        return []
    sample = data.block[some_rows(data.training)]
    share = Fingerprint.of(sample, data.training).overlap(data.block[data.training :])
    message = (
        f"About {max(share, 0.01):.0%} of the validation table's rows seem to be in the training table too, so the "
        "score flatters the model. Remove them from one of the two."
    )
    return [Finding("trained-on", (), message)] if share else []


def join_groups(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smallest groups that divide no group of either."""
    from scipy.sparse import coo_array, csgraph

    size = int(one.max() + other.max()) + 2
    links = coo_array((np.ones(len(one)), (one, other + one.max() + 1)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][one]


def class_findings(target: Target, weight: np.ndarray, rows: int) -> list[Finding]:
    task = target.task
    if not isinstance(task, Classification):
        return []
    counts = np.bincount(target.y[:rows], minlength=len(task.classes))
    findings = []
    if rare := [label for label, count in zip(task.classes, counts, strict=True) if count < 10]:
        message = (
            f"Target {task.target!r} has fewer than 10 rows of {listed(rare)}. "
            "So small a class can hardly be learnt or scored; merge it with another or find more rows."
        )
        findings.append(Finding("rare-class", (task.target,), message))
    shares = np.bincount(target.y[:rows], weight[:rows], len(task.classes)) / weight[:rows].sum()
    if shares.min() < 0.1 / len(shares):
        labels = (
            "the threshold is chosen for it" if task.width == 1 else "a metric such as f1 would favour it in labels"
        )
        message = (
            f"Only {shares.min():.2%} of rows are {task.classes[shares.argmin()]!r}. Folds keep that share, "
            f"and {labels}. Read precision and recall, not accuracy."
        )
        findings.append(Finding("imbalance", (task.target,), message, "note"))
    return findings


def dependence_findings(data: Dataset, features: tuple[Feature, ...], settings: Settings) -> list[Finding]:
    """Suggest a group or time column where rows that are close in it have nearly the same target."""
    if data.training < len(data.block) or settings.group_column or settings.fold_column or settings.time_column:
        return []
    target = data.targets[0]
    rows = np.arange(min(data.training, 20_000))
    ideal = target.task.ideal(target.task.learnable(target.y[rows]))[:, :10]
    ideal = ideal - ideal.mean(axis=0)

    def likeness(values: np.ndarray, tied: bool) -> float:
        """The correlation of the target between rows that are next to each other when sorted by `values`."""
        order = np.argsort(values, kind="stable")
        pairs = (np.diff(values[order]) == 0) if tied else np.isfinite(np.diff(values[order]))
        products = (ideal[order[1:]] * ideal[order[:-1]]).sum(axis=1)[pairs]
        return float(products.mean() / ((ideal**2).sum(axis=1).mean() + 1e-30)) if pairs.sum() > 50 else 0.0

    findings = []
    for feature, values in zip(features, data.block.T, strict=True):
        name, may_be_group = feature.name, feature.kind == "category" or (feature.kind == "number" and feature.whole)
        if feature.kind == "date" and likeness(values[rows], tied=False) > 0.25:
            message = (
                f"Rows close in {name!r} have like targets. If the model will predict later dates, set time_column to "
                "it; random folds make the score look better than it will be."
            )
            findings.append(Finding("dependent-rows", (name,), message))
        elif may_be_group and 30 <= feature.distinct <= data.training / 2 and likeness(values[rows], tied=True) > 0.8:
            levels = np.unique(values[rows], return_index=True)[1]
            if feature.kind == "category" or abs((ideal[levels[1:]] * ideal[levels[:-1]]).mean()) < 0.4 * ideal.var():
                message = (
                    f"Rows that share a value of {name!r} have nearly the same target. If the model will meet new "
                    "values of it, set group_column to it; otherwise the score looks better than it will be."
                )
                findings.append(Finding("dependent-rows", (name,), message))
    return findings
