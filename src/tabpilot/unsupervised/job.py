"""A run without a target, from its table to the same folder that any experiment has."""

import math
import operator
import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from tabpilot.data.infer import infer_schema
from tabpilot.data.schema import Schema
from tabpilot.errors import TabpilotError, counted, listed
from tabpilot.experiment import folder as files
from tabpilot.experiment.checks import check_columns
from tabpilot.experiment.columns import column_features, informative
from tabpilot.experiment.dataset import Dataset
from tabpilot.experiment.keeper import Keeper, Results
from tabpilot.experiment.results import Experiment
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature
from tabpilot.report.unsupervised import finish_unsupervised
from tabpilot.scoring.model import Model
from tabpilot.scoring.steps.lookup import number_rows
from tabpilot.search.journal import Journal
from tabpilot.search.pool import Pool
from tabpilot.search.trials import Candidate, Trial
from tabpilot.settings import Settings
from tabpilot.unsupervised import checks
from tabpilot.unsupervised.assemble import build_model
from tabpilot.unsupervised.contract import Assignment, Entry, Learnt
from tabpilot.unsupervised.words import describe_clusters

_ROWS_BY_ACCURACY, _CELLS_BY_ACCURACY, _CELLS_A_SECOND = 10_000, 400_000, 50_000
_MOST_HELD_OUT = 5000


@dataclass(frozen=True)
class Job:
    settings: Settings
    data: Dataset
    features: list[Feature]
    recipes: list[str]
    findings: list[Finding]

    @classmethod
    def of(cls, tables: dict[str, pl.DataFrame], settings: Settings) -> Self:
        """Raises for every mistake that can be known in advance. Custom recipes are among the settings refused."""
        checks.check_settings(settings)
        check_columns(tables["training"], settings)
        table, recipes = tables["training"].drop(settings.drop_columns), checks.choose_recipes(settings)
        checks.check_size(tables["training"].height, table.width, settings)
        schema, findings = infer_schema(table, settings.column_kinds, settings.keep_columns)
        rows = _sample(*table.shape, settings, findings)
        encoded = schema.encode(table if len(rows) == len(table) else table[rows])
        findings += encoded.findings
        data = Dataset(schema, encoded.block, encoded.table, [], np.ones(len(rows)), rows, len(rows))
        features = _usable(informative(data, column_features(data, settings), findings), settings, findings)
        if count := settings.n_clusters:
            distinct = number_rows(data.block[:, [schema.features.index(f.name) for f in features]]).max() + 1
            if distinct < count:
                raise TabpilotError(
                    f"n_clusters is {count}, but the table has only {counted(distinct, 'different row')}."
                )
        return cls(settings, data, features, recipes, findings)

    @property
    def schema(self) -> Schema:
        return self.data.schema

    def execute(self, keeper: Keeper, workers: Pool) -> None:
        """Write the model, the record and the report. The work is small, so it is done here and not by `workers`."""
        settings, data, limit = self.settings, self.data, self.settings.time_limit or math.inf
        keeper.begin(self.plan(workers.count), min(limit, 5), self.findings)
        keeper.record["settings"] = settings.model_dump(mode="json", exclude_defaults=True)
        files.write_record(keeper.folder, {"status": "running", "findings": [], "leaderboard": []} | keeper.record)

        entries: list[Entry] = []
        held, learning = np.split(
            np.random.default_rng(settings.seed).permutation(data.training), [min(data.training // 4, _MOST_HELD_OUT)]
        )
        log, deadline = partial(self._log, Journal(keeper.folder), entries, keeper), keeper.started + 0.7 * limit
        assignment = Assignment(data, self.features, self.recipes, settings, learning, held, log, deadline)
        learnt = _learn(assignment)
        keeper.status = "interrupted" if learnt.interrupted else "finished"
        findings = [*self.findings, *learnt.findings, *_ending(learnt, assignment)]

        began, more = time.time(), dict(learnt.record, chosen=learnt.chosen)
        model, answers = build_model(data, learnt)
        if "cluster" in answers:
            features = [feature for feature in self.features if feature.name in learnt.graph.needs]
            more["clusters"] = clusters = describe_clusters(data, features, answers["cluster"], learnt.task.width)
            model.about["clusters"] = [cluster["description"] for cluster in clusters]
        places = {"row": data.positions[held], "fold": np.zeros(len(held), np.int64)}
        holdout, board = pl.DataFrame(places | learnt.held_out).sort("row"), _leaderboard(entries, learnt, model)
        keeper.save(Results(model, holdout, [True], data.training, learnt.validation, findings, board, more), began)
        finish_unsupervised(Experiment(keeper.folder), data, answers, learnt.map)

    def plan(self, workers: int) -> list[str]:
        kinds = [column.kind for column in self.schema.columns]
        return [
            f"Task: {self.settings.task}, with no target",
            f"Data: {self.data.training:,} rows; columns: "
            + ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds)),
            f"Models: {', '.join(self.recipes)}",
        ]

    def _log(self, journal: Journal, entries: list[Entry], keeper: Keeper, entry: Entry) -> None:
        entries.append(entry)
        target, metric = (
            ("cluster", "silhouette") if self.settings.task == "clustering" else ("anomaly_score", "stability")
        )
        candidate = Candidate(entry.name, entry.recipe, entry.options, (), seed=self.settings.seed)
        trial = Trial(len(journal.trials), target, candidate, entry.failure, score=entry.score, seconds=entry.seconds)
        journal.add_trial(trial, None)
        keeper.announce(trial, journal.trials[-len(entries) :], metric, operator.neg)


def _learn(assignment: Assignment) -> Learnt:
    """Each task imports only its own part of scikit-learn."""
    if assignment.settings.task == "clustering":
        from tabpilot.unsupervised.clustering import find_clusters

        return find_clusters(assignment)
    from tabpilot.unsupervised.anomaly import find_anomalies

    return find_anomalies(assignment)


def _sample(rows: int, columns: int, settings: Settings, findings: list[Finding]) -> np.ndarray:
    accuracy = settings.accuracy or 5
    caps = {
        f"accuracy is {accuracy}": accuracy * min(_ROWS_BY_ACCURACY, _CELLS_BY_ACCURACY / columns),
        "more would not fit in the time limit": (settings.time_limit or math.inf) * _CELLS_A_SECOND / columns,
    }
    why = min(caps, key=caps.__getitem__)
    if rows <= (most := int(max(caps[why], 1000))):
        return np.arange(rows)
    message = f"A sample of {most:,} of {rows:,} rows is used, because {why}. The model can score them all."
    findings.append(Finding("sampled", (), message))
    return np.sort(np.random.default_rng(settings.seed).choice(rows, most, replace=False))


def _usable(features: list[Feature], settings: Settings, findings: list[Finding]) -> list[Feature]:
    if texts := tuple(feature.name for feature in features if feature.kind == "text"):
        findings.append(Finding("text-column", texts, f"Of the free text in {listed(texts)}, only the length is used."))
    days = tuple(f.name for f in features if f.kind == "date" and f.name not in settings.keep_columns)
    if settings.task == "clustering" or not days:
        return features
    message = (
        f"Of {listed(days)} only the time of day is used, since otherwise every later row would be odd. "
        "To use the date too, name it in keep_columns."
    )
    if len(days) == len(features):
        raise TabpilotError(f"There is nothing but dates to learn from. {message}")
    findings.append(Finding("new-dates", days, message, "note"))
    return [feature for feature in features if feature.name not in days]


def _ending(learnt: Learnt, assignment: Assignment) -> list[Finding]:
    if learnt.interrupted:
        return [Finding("interrupted", (), "The run was interrupted. This is the best so far; resume runs it again.")]
    message = "The clock may have cut the run short, so another may differ. With no time_limit it repeats exactly."
    return [Finding("time-limit", (), message, "note")] if assignment.late else []


def _leaderboard(entries: list[Entry], learnt: Learnt, model: Model) -> list[dict[str, Any]]:
    """The members first, then by score. Only the model as a whole is timed and sized."""
    rows: list[dict[str, Any]] = [
        {
            "name": entry.name,
            "target": learnt.task.target,
            "recipe": entry.recipe,
            "score": None if math.isnan(entry.score) else entry.score,
            "weight": learnt.weights.get(entry.name, 0.0),
            "fit_seconds": entry.seconds,
            "row_microseconds": None,
            "megabytes": None,
            "features": len(model.columns),
            "failure": entry.failure,
        }
        for entry in entries
    ]
    return sorted(rows, key=lambda row: (-row["weight"], bool(row["failure"]), -(row["score"] or -1)))
