"""From trials to a model, with a score that no choice has flattered."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from tabpilot import __version__
from tabpilot.archive import array_bytes, holds_code
from tabpilot.data.schema import CategoryColumn, Schema
from tabpilot.experiment.dataset import Dataset
from tabpilot.metrics.catalogue import Metric
from tabpilot.metrics.score import estimate
from tabpilot.recipes.scorers import on_rows
from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.model import Head, Model
from tabpilot.scoring.sketches import KEEPS, Outcomes, Sketches
from tabpilot.scoring.steps import Blend, Lookup
from tabpilot.search.blend import Limits, Weights, choose_blend, mix
from tabpilot.search.corrections import correct_blend
from tabpilot.search.journal import Journal
from tabpilot.search.problem import Problem, ancestry
from tabpilot.search.shipping import choose_copies, which_folds
from tabpilot.search.trials import Trial
from tabpilot.settings import Settings
from tabpilot.tasks.base import Task


@dataclass(frozen=True)
class Verdict:
    """One target's final blend, with how many fold models of each member it ships.

    `predictions` are out of fold, for the rows that the scheme holds out.
    """

    head: Head
    weights: Weights
    copies: dict[Trial, int]
    predictions: np.ndarray
    beats_baseline: bool
    outcomes: Outcomes


def judge(
    problem: Problem, metric: Metric, settings: Settings, journal: Journal, limits: Limits, fixed: Weights | None = None
) -> Verdict:
    """Blend, calibrate and set the threshold on the search rows, and score the result on the audit rows.

    When the audit rotates, all of that is done again without each fold, to score that fold. With `fixed` weights,
    no blend is chosen.
    """
    scheme, y, w = problem.scheme, problem.y, problem.weight
    trials = journal.finished(problem.task.target)

    def decide(rows: np.ndarray) -> tuple[Weights, Task]:
        given = problem, metric, trials, rows, limits
        weights = fixed or correct_blend(*given, choose_blend(*given))
        return weights, problem.task.tuned(y[rows], mix(weights, rows), w[rows], metric, settings)

    weights, task = decide(scheme.search)
    predictions, cutoffs = np.full((len(y), task.width), np.nan), np.array([task.cutoff]).repeat(len(y), axis=0)
    parts = [scheme.fold % 4 == k for k in np.unique(scheme.fold % 4)] if scheme.rotates else [scheme.fold >= 0]
    for part in parts:
        its_weights, its_task = decide(np.flatnonzero(~part)) if scheme.rotates else (weights, task)
        predictions[part], cutoffs[part] = its_task.finish(mix(its_weights, np.flatnonzero(part))), its_task.cutoff

    rows = scheme.audit
    guess = problem.task.finish(journal.step(trials[0]).apply(np.empty((1, 0), np.float32)))[0]
    groups = None if scheme.groups is None else scheme.groups[rows]
    # Folds share training rows, so their errors move together, which a bootstrap of rows cannot see.
    widen = 1.35 if scheme.rotates else 1.05
    score, better = estimate(
        on_rows(metric, rows),
        y[rows],
        predictions[rows],
        w[rows],
        guess,
        threshold=cutoffs[rows],
        groups=groups,
        widen=widen,
    )
    copies = choose_copies(problem, weights, limits, sum(trial.work for trial in trials))
    outcomes = Outcomes.of(task, y[rows], predictions[rows])
    return Verdict(Head(task, score, guess), weights, copies, predictions, better, outcomes)


def build_model(data: Dataset, journal: Journal, verdicts: Sequence[Verdict], settings: Settings) -> Model:
    """Only the steps and columns that the blends need."""
    members = [trial for verdict in verdicts for trial in verdict.weights]
    makers = ancestry(journal.makers, [feature for trial in members for feature in trial.candidate.features])
    nodes = [derived.node for derived in dict.fromkeys(makers.values())]
    outputs: list[str] = []
    for number, verdict in enumerate(verdicts):
        width, blended = verdict.head.task.width, tuple[str, ...]()
        for trial, folds in which_folds(verdict.copies).items():
            inputs = tuple(feature.name for feature in trial.candidate.features)
            nodes.append(Node(journal.step(trial, folds), inputs, _slots(f"trial {trial.number}", width)))
            blended += nodes[-1].outputs
        nodes.append(
            Node(Blend(np.array([*verdict.weights.values()], np.float32)), blended, _slots(f"head {number}", width))
        )
        outputs += nodes[-1].outputs
    graph = Graph.of(nodes, outputs)
    schema = Schema(tuple(column for column in data.schema.columns if not graph.needs.isdisjoint(column.features)))
    model = Model(schema, graph, tuple(verdict.head for verdict in verdicts), data.tags, data.label_types)
    roles = {role: name for role in ("weight", "group", "time") if (name := getattr(settings, f"{role}_column"))}
    costs = {str(error): cost for error, cost in (settings.costs or {}).items()}
    sketches = Sketches.of(schema, data.block[: data.training], data.schema.features, [v.outcomes for v in verdicts])
    about = _about(model, verdicts)
    about |= {"inputs": [column.name for column in data.schema.columns], "protected": settings.protected_columns}
    return replace(model, about=about, roles=roles, costs=costs, sketches=sketches)


def _slots(name: str, width: int) -> tuple[str, ...]:
    return tuple(f"\0{name}.{k}" for k in range(width))  # No column's name starts with NUL.


def _about(model: Model, verdicts: Sequence[Verdict]) -> dict[str, object]:
    digest = hashlib.sha256(
        repr((model.schema, [head.task for head in model.heads], array_bytes(model.graph))).encode()
    )
    for verdict in verdicts:
        digest.update(verdict.predictions.tobytes())
    keeps = ["the labels of the target's classes"] if any(hasattr(head.task, "classes") for head in model.heads) else []
    if categories := [column.name for column in model.schema.columns if isinstance(column, CategoryColumn)]:
        keeps.append(f"the levels of {', '.join(categories)}")
    keeps += [
        f"the keys and averages behind {name}"
        for node in model.graph.nodes
        if isinstance(node.step, Lookup)
        for name in node.outputs
    ]
    keeps += dict.fromkeys(kept for node in model.graph.nodes if (kept := getattr(node.step, "keeps", None)))
    if holds_code(model.graph):
        keeps.append("whatever its custom recipes keep, which may be training rows")
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return {"id": digest.hexdigest()[:12], "created": created, "tabpilot": __version__, "keeps": [*keeps, KEEPS]}
