"""Everything about a run that follows from its tables and settings alone, before any search."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tabpilot.builtin import builtin_registry
from tabpilot.builtin.text import TextSettings, with_text_recipes
from tabpilot.experiment import checks
from tabpilot.experiment.columns import column_features, informative, with_directions
from tabpilot.experiment.dataset import Dataset, build_dataset, label_training, strata_of
from tabpilot.experiment.guards import class_findings, dependence_findings, overlap_findings
from tabpilot.experiment.plan import Plan, counted_work, describe_time, make_plan, text_width
from tabpilot.experiment.recipes import Added
from tabpilot.experiment.validation import make_scheme
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature, Learner, Transformer
from tabpilot.search.problem import Problem
from tabpilot.settings import Settings
from tabpilot.splits.folds import sample_rows
from tabpilot.splits.scheme import Scheme


@dataclass(frozen=True)
class Study:
    """There is a problem for each of the dataset's targets, and for each the `columns` that its search starts from."""

    settings: Settings
    data: Dataset
    plan: Plan
    scheme: Scheme
    problems: list[Problem]
    columns: list[list[Feature]]
    learners: list[Learner]
    transformers: list[Transformer]
    findings: list[Finding]

    @classmethod
    def of(
        cls,
        tables: dict[str, pl.DataFrame],
        settings: Settings,
        plan: Plan | None = None,
        added: Added | None = None,
        workers: int = 1,
    ) -> Self:
        """Raises for every mistake that can be known in advance. Given the same `plan`, it gives the same folds."""
        added = added or Added()
        built_in = with_text_recipes(builtin_registry(), TextSettings.of(settings))
        table, registry = tables["training"], added.register(built_in, settings)
        checks.check_columns(table, settings)
        findings: list[Finding] = []
        training = label_training(table, added.for_labelling(settings), findings)
        plan = plan or make_plan(training, settings, workers)
        if plan.rows:
            total = len(training.positions)
            kept, weight = sample_rows(strata_of(training.targets), plan.rows, settings.seed)
            training = replace(training.take(kept), weight=training.weight[kept] * weight)
            message = f"A sample of {len(training.positions):,} of {total:,} rows is used, because {plan.why_sampled}."
            findings.append(Finding("sampled", (), message))
        data = build_dataset(training, tables, settings, findings)
        data = added.with_metric(data, tables, settings)
        if "test" in tables:
            checks.check_companion("test", tables["test"], [*(c.name for c in data.schema.columns), *settings.target])
            checks.read_weights(tables["test"], settings.weight_column)

        features = column_features(data, settings)
        columns = informative(data, features, findings)
        scheme = make_scheme(data, plan, settings, findings)
        if not data.tags:  # Most tags are rare, and the rarest are left out already.
            findings += [
                finding for target in data.targets for finding in class_findings(target, data.weight, data.training)
            ]
        findings += dependence_findings(data, features, settings) + overlap_findings(data)

        text, least = any(feature.words for feature in features), settings.interpretability
        learners, findings[:0] = registry.choose_learners(settings.models, least, bool(settings.monotonic), text)
        transformers = registry.choose_transformers(settings.transformers, least, text)

        parsed = data.parsed if any(recipe.reads_table for recipe in [*learners, *transformers]) else None
        data = data.compacted() if parsed is None else data
        problems = [
            Problem(t.task, data.block, features, t.y, data.weight, scheme, registry, t.metric.loss, parsed)
            for t in data.targets
        ]
        unaudited = scheme.training if scheme.rotates else np.setdiff1d(scheme.training, scheme.audit)
        directed = [
            with_directions(columns, data, features, target, unaudited[:50_000])
            if settings.interpretability >= 7
            else columns
            for target in data.targets
        ]
        return cls(settings, data, plan, scheme, problems, directed, learners, transformers, findings)

    @property
    def work(self) -> float:
        rows, columns = self.data.block.shape
        return counted_work(self.settings, rows * (columns + text_width(self.data.parsed)))

    def expected_seconds(self, workers: int) -> float:
        return min(self.settings.time_limit or math.inf, 2 + self.work * len(self.problems) ** 0.5 / workers)

    def describe(self, seconds: float, workers: int) -> list[str]:
        """The plan, in a few lines."""
        kinds = [column.kind for column in self.data.schema.columns]
        counts = ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))
        tasks = [f"{target.task.describe()}; metric {target.metric.name}" for target in self.data.targets]
        if tags := self.data.tags:
            metric = self.data.targets[0].metric.name
            tasks = [f"{tags.describe()}; metric {metric} for each"]
        zones = {column.zone for column in self.data.schema.columns if hasattr(column, "zone")}
        return [
            *(f"Task: {task}" for task in tasks[:5]),
            *([f"Task: and {len(tasks) - 5} more"] if len(tasks) > 5 else []),
            f"Data: {self.data.training:,} rows; columns: {counts}"
            + (f"; hours and weekdays are taken in {', '.join(sorted(zones))}" if zones else ""),
            f"Validation: {self.scheme.description}",
            f"Models: {', '.join(learner.name for learner in self.learners)}",
            f"Transformers: {', '.join(transformer.name for transformer in self.transformers) or 'none'}",
            describe_time(seconds, self.settings, workers),
        ]
