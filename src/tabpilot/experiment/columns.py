"""The user's columns as features: which are worth offering to the search, and in which direction."""

import hashlib
from dataclasses import replace

import numpy as np

from tabpilot.builtin.text.languages import with_text_traits
from tabpilot.data.schema import CategoryColumn, NumberColumn
from tabpilot.errors import TabpilotError, listed
from tabpilot.experiment.dataset import Dataset, Target
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature
from tabpilot.search.problem import describe
from tabpilot.settings import Settings


def column_features(data: Dataset, settings: Settings) -> tuple[Feature, ...]:
    """One for each column of the block."""
    features = []
    values = iter(data.block[: data.training].T)
    for column in data.schema.columns:
        direction = settings.monotonic.get(column.name, 0)
        if direction and column.kind != "number":
            raise TabpilotError(f"Column {column.name!r} is a {column.kind}, and only a number can be monotonic.")
        for name in column.features:
            kind = column.kind if name == column.name else "number"
            feature = describe(name, next(values), kind=kind, sources=(column.name,), direction=direction)
            if isinstance(column, NumberColumn):
                feature = replace(feature, origin=column.origin)
            if isinstance(column, CategoryColumn):
                feature = replace(feature, distinct=len(column.levels), levels=column.levels[:32])
            if column.kind == "text":
                feature = with_text_traits(feature, data.parsed[name][: data.training])
            features.append(feature)
    return tuple(features)


def informative(data: Dataset, features: tuple[Feature, ...], findings: list[Finding]) -> list[Feature]:
    """Without those that are constant, or copies of another."""
    kept: dict[object, Feature] = {}
    for feature, values in sorted(
        zip(features, data.block[: data.training].T, strict=True), key=lambda p: not p[0].direction
    ):
        if feature.kind == "text":
            kept[feature.name] = feature
        elif feature.distinct > 1 or 0 < np.isnan(values).sum() < len(values) or np.ptp(values) > 0:
            kept.setdefault((hashlib.sha256(values.data).digest(), feature.kind == "category"), feature)
    used = {feature.sources[0] for feature in kept.values()}
    if unused := tuple(column.name for column in data.schema.columns if column.name not in used):
        message = f"Left out because they are constant, or copies of another column: {listed(unused)}."
        findings.append(Finding("constant-column", unused, message, "note"))
    if not kept:
        raise TabpilotError("Every input column is constant or an identifier, so there is nothing to learn from.")
    chosen = set(kept.values())
    return [feature for feature in features if feature in chosen]


def with_directions(
    features: list[Feature], data: Dataset, slots: tuple[Feature, ...], target: Target, rows: np.ndarray
) -> list[Feature]:
    """Hold each number to the direction of its rank correlation with the target, where that is beyond doubt."""
    if target.task.width > 1:
        return features

    places = {feature: place for place, feature in enumerate(slots)}

    def ranks(values: np.ndarray) -> np.ndarray:
        ordered = np.sort(values)
        return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")

    def directed(feature: Feature) -> Feature:
        values = data.block[rows, places[feature]]
        known = ~np.isnan(values)
        if feature.direction or feature.kind != "number" or known.sum() < 20:
            return feature
        with np.errstate(invalid="ignore", divide="ignore"):
            correlation = np.corrcoef(ranks(values[known]), ranks(target.y[rows][known]))[0, 1]
        return (
            replace(feature, direction=int(np.sign(correlation)))
            if abs(correlation) * known.sum() ** 0.5 > 4
            else feature
        )

    return [directed(feature) for feature in features]
