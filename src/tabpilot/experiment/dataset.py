"""From the user's tables to the arrays that a run works on."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from tabpilot.data.infer import infer_schema, merged_spellings
from tabpilot.data.sampling import SAMPLE_WEIGHT
from tabpilot.data.schema import Schema
from tabpilot.data.text import as_text
from tabpilot.data.values import as_labels
from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.experiment import checks
from tabpilot.findings import Finding
from tabpilot.metrics.catalogue import Metric, find_metric
from tabpilot.scoring.model import label_types
from tabpilot.scoring.steps import Block
from tabpilot.settings import Settings
from tabpilot.tasks.base import Task
from tabpilot.tasks.infer import infer_task
from tabpilot.tasks.tags import Tags, tags_of

_LARGE_CELLS = 10_000_000


@dataclass(frozen=True)
class Target:
    task: Task
    metric: Metric
    y: np.ndarray


@dataclass(frozen=True)
class Labelled:
    """The usable rows of a table. `positions` are their places in it, from 0."""

    table: pl.DataFrame
    positions: np.ndarray
    targets: list[Target]
    weight: np.ndarray
    times: np.ndarray | None = None
    tags: Tags | None = None

    def take(self, rows: np.ndarray) -> Self:
        if len(rows) == len(self.positions):
            return self
        targets = [replace(target, y=target.y[rows]) for target in self.targets]
        times = None if self.times is None else self.times[rows]
        return type(self)(self.table[rows], self.positions[rows], targets, self.weight[rows], times, self.tags)


@dataclass(frozen=True)
class Dataset:
    """The first `training` rows are the training table's, and any others are the validation table's."""

    schema: Schema
    block: Block
    parsed: pl.DataFrame
    targets: list[Target]
    weight: np.ndarray
    positions: np.ndarray
    training: int
    groups: np.ndarray | None = None
    folds: np.ndarray | None = None
    times: np.ndarray | None = None
    tags: Tags | None = None
    label_types: dict[str, str] = field(default_factory=dict)
    protected: pl.DataFrame | None = None

    def compacted(self) -> Self:
        """A large one, with each parsed number that the block holds exactly as a float32 view of the block."""
        if self.block.size < _LARGE_CELLS:
            return self
        values = dict(zip(self.schema.features, self.block.T, strict=True))
        views = (pl.Series(c.name, values[c.name], nan_to_null=True) for c in self.schema.columns if c.kind == "number")
        exact = [view for view in views if view.cast(pl.Float64).equals(self.parsed[view.name])]
        return replace(self, parsed=self.parsed.with_columns(exact))


def find_tags(table: pl.DataFrame, settings: Settings, findings: list[Finding]) -> Tags | None:
    name, *others = settings.target
    return None if others else tags_of(table[name], settings.task, settings.column_kinds.get(name), findings)


def strata_of(targets: list[Target]) -> np.ndarray:
    """What folds and samples are balanced on: the first target or, among tags, each row's rarest."""
    if len(targets) == 1 or any(target.task.name != "binary" for target in targets):
        return targets[0].task.strata(targets[0].y)
    strata = np.zeros(len(targets[0].y), np.int64)
    for number, target in enumerate(sorted(targets, key=lambda target: -target.y.sum()), 1):
        strata[target.y == 1] = number
    return strata


def label_training(table: pl.DataFrame, settings: Settings, findings: list[Finding]) -> Labelled:
    """Infer each target's task, and keep the rows that can be learnt from."""
    tags = find_tags(table, settings, findings)
    labels = _labels(table, settings, tags)
    name = "binary" if settings.task == "multilabel" else settings.task
    kinds = settings.column_kinds
    tasks = [infer_task(one, name, settings.metric, settings.positive_class, kinds.get(one.name)) for one in labels]
    for series in [*labels, *(table[column] for column in (settings.group_column, settings.fold_column) if column)]:
        findings += merged_spellings(series)
    checks.check_binary_settings(settings, [task.name for task in tasks])
    targets = [
        Target(task, find_metric(settings.metric or task.default_metric, task.name), np.empty(0)) for task in tasks
    ]
    labelled = _label("training", table, labels, targets, settings, findings)
    if len(labelled.positions) < 4:
        raise TabpilotError(
            f"Only {counted(len(labelled.positions), 'training row')} can be used. At least 4 are needed."
        )
    return replace(labelled, tags=tags)


def build_dataset(
    training: Labelled, tables: dict[str, pl.DataFrame], settings: Settings, findings: list[Finding]
) -> Dataset:
    """`training` is what is used of the training table."""
    tags, validation = training.tags, tables.get("validation")
    inputs = training.table.drop(*{*settings.role_columns, *settings.drop_columns}).drop(SAMPLE_WEIGHT, strict=False)
    if not inputs.width:
        raise TabpilotError("There are no columns left to predict from.")
    keep = {*settings.keep_columns, *settings.monotonic, settings.time_column or ""}
    schema, noticed = infer_schema(inputs, settings.column_kinds, keep, tables["training"])
    findings += noticed
    parts = [training]
    if validation is not None:
        needed = [*(column.name for column in schema.columns), *settings.target, *settings.protected_columns]
        checks.check_companion("validation", validation, needed)
        labels = _labels(validation, settings, tags)
        parts.append(_label("validation", validation, labels, training.targets, settings, findings))

    encoded = [schema.encode(part.table) for part in parts]
    findings += [finding for part in encoded for finding in part.findings]
    targets = [
        replace(t, y=np.concatenate([part.targets[i].y for part in parts])) for i, t in enumerate(training.targets)
    ]
    return Dataset(
        schema,
        encoded[0].block if len(parts) == 1 else np.asfortranarray(np.vstack([part.block for part in encoded])),
        pl.concat([part.table for part in encoded]),
        targets,
        np.concatenate([part.weight for part in parts]),
        np.concatenate([part.positions for part in parts]),
        len(training.positions),
        _codes(parts, settings.group_column),
        _codes(parts, settings.fold_column),
        training.times,
        tags,
        {} if tags else label_types(training.table, [target.task for target in targets]),
        _as_texts(parts, settings.protected_columns),
    )


def _as_texts(parts: list[Labelled], columns: tuple[str, ...]) -> pl.DataFrame | None:
    texts = {name: pl.concat([as_text(part.table[name]) for part in parts]) for name in columns}
    return pl.DataFrame(texts) if texts else None


def _labels(table: pl.DataFrame, settings: Settings, tags: Tags | None) -> pl.DataFrame:
    return tags.spread(table) if tags else table[list(settings.target)]


def _label(
    role: str,
    table: pl.DataFrame,
    labels: pl.DataFrame,
    targets: list[Target],
    settings: Settings,
    findings: list[Finding],
) -> Labelled:
    usable, coded = np.ones(table.height, bool), []

    def leave_out(good: np.ndarray, column: str, why: str, code: str = "rows-dropped") -> None:
        if (bad := usable & ~good).any():
            message = (
                f"{bad.sum():,} of {len(bad):,} {role} rows are left out because {why} (first: row {bad.argmax() + 1})."
            )
            findings.append(Finding(code, (column,), message))
            usable[bad] = False

    for target, series in zip(targets, labels, strict=True):
        y, good = target.task.encode(series)
        coded.append(replace(target, y=y))
        if y.dtype.kind == "i":
            unseen = listed(series.filter(pl.Series(~good & (y >= 0))).unique(maintain_order=True))
            leave_out(good | (y < 0), series.name, f"training never saw {series.name!r} be {unseen}", "unseen-class")
        leave_out(good, series.name, f"the target {series.name!r} is blank or infinite")
    weight = checks.read_weights(table, settings.weight_column)
    leave_out(weight > 0, settings.weight_column or "", f"their weight in {settings.weight_column!r} is 0")
    if SAMPLE_WEIGHT in table:
        weight = weight * table[SAMPLE_WEIGHT].to_numpy()
    times = None
    if settings.time_column:
        times = checks.read_times(table[settings.time_column])
        leave_out(np.isfinite(times), settings.time_column, f"they have no time in {settings.time_column!r}")
    if settings.fold_column and as_labels(table[settings.fold_column]).has_nulls():
        raise TabpilotError(f"Fold column {settings.fold_column!r} has blanks. Give every row a fold.")
    return Labelled(table, np.arange(table.height), coded, weight, times).take(np.flatnonzero(usable))


def _codes(parts: list[Labelled], column: str | None) -> np.ndarray | None:
    """A number for each value of the column, in sorted order. Each blank gets one of its own."""
    if column is None:
        return None
    values = pl.concat(
        [
            as_text(as_labels(p.table[column]))
            if column in p.table
            else pl.Series(column, [None] * len(p.table), pl.String)
            for p in parts
        ]
    )
    codes = values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.unique(np.where(codes > 0, codes, -np.arange(len(codes)) - 1), return_inverse=True)[1]
