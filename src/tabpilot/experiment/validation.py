"""Choosing the validation scheme that suits a dataset and its settings."""

import numpy as np

from tabpilot.errors import TabpilotError
from tabpilot.experiment.dataset import Dataset, strata_of
from tabpilot.experiment.guards import copy_groups, join_groups
from tabpilot.experiment.plan import SMALL_ROWS, Plan
from tabpilot.findings import Finding
from tabpilot.settings import Settings
from tabpilot.splits.folds import deal_folds
from tabpilot.splits.scheme import INNER_FOLDS, InnerFolds, Scheme, expanding_windows, k_fold, validation_table


def make_scheme(data: Dataset, plan: Plan, settings: Settings, findings: list[Finding]) -> Scheme:
    strata, groups = strata_of(data.targets), data.groups
    copies = copy_groups(data, findings)
    if data.training < len(strata):
        return validation_table(strata, groups, data.training, settings.seed)
    if data.times is not None:
        return expanding_windows(data.times, groups, settings.time_column or "", settings.gap)

    if groups is not None and groups.max() < 1:
        raise TabpilotError(f"Group column {settings.group_column!r} has one value. Validation needs at least two.")
    if copies is not None:
        joined = copies if groups is None else join_groups(groups, copies)
        groups = joined if groups is None or np.bincount(joined).max() < len(joined) / 2 else groups
    units = len(strata) if groups is None else len(np.unique(groups))
    rare = any(target.task.link == "sigmoid" and np.bincount(target.y).min() < 100 for target in data.targets)
    rotates = len(strata) <= SMALL_ROWS or units <= 300 or rare
    inner = InnerFolds(deal_folds(strata, groups, min(INNER_FOLDS, units), settings.seed + 1))
    refit = settings.interpretability == 10
    if data.folds is not None:
        _check_user_folds(data, settings)
        how = f"folds from {settings.fold_column!r}"
        count = int(data.folds.max()) + 1
        inner = InnerFolds(data.folds) if count > 2 else inner
        return k_fold([data.folds], count, rotates, refit, inner, groups, how)
    count = min(plan.folds, units)
    folds = [deal_folds(strata, groups, count, settings.seed + 2 * repeat) for repeat in range(4 if rotates else 1)]
    how = f"folds grouped by {settings.group_column!r}" if settings.group_column else "stratified folds"
    return k_fold(folds, count if rotates else min(plan.used, count), rotates, refit, inner, groups, how)


def _check_user_folds(data: Dataset, settings: Settings) -> None:
    assert data.folds is not None
    if not 2 <= (count := int(data.folds.max()) + 1) <= 50:
        raise TabpilotError(f"Fold column {settings.fold_column!r} has {count:,} values. It needs from 2 to 50.")
    if data.groups is not None and len(np.unique(data.groups * count + data.folds)) > data.groups.max() + 1:
        raise TabpilotError(f"A group of {settings.group_column!r} lies in two folds of {settings.fold_column!r}.")
