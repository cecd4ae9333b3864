"""What a run has to tell: its leaderboard, out-of-fold predictions, features and findings."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from tabpilot.builtin import BASELINE
from tabpilot.experiment.assemble import Verdict
from tabpilot.experiment.study import Study
from tabpilot.findings import Finding
from tabpilot.scoring.model import Model
from tabpilot.search.journal import Journal
from tabpilot.search.pool import OUT_OF_TIME
from tabpilot.search.trials import Trial
from tabpilot.settings import Settings

ALL_FAILED = "Every other model that was tried failed: the recipe-failed warnings say why."


def leaderboard(study: Study, journal: Journal, verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """Scores are on the search rows, so the best are a little flattered. Members first, then by score.

    Scoring time and size are for a member's fold models as shipped, and for one fold model of any other entry.
    """
    copies = {trial: count for verdict in verdicts for trial, count in verdict.copies.items()}
    weights = {trial: weight for verdict in verdicts for trial, weight in verdict.weights.items()}
    metrics = {target.task.target: target.metric for target in study.data.targets}

    def rank(trial: Trial) -> tuple[str, float, float]:
        error = math.inf if math.isnan(trial.score) else metrics[trial.target].error(trial.score)
        return trial.target, -abs(weights.get(trial, 0)), error

    return [
        leaderboard_entry(trial, weights.get(trial, 0.0), copies.get(trial, 1))
        for trial in sorted(journal.trials, key=rank)
    ]


def leaderboard_entry(trial: Trial, weight: float, copies: int = 1) -> dict[str, Any]:
    return {
        "name": trial.name,
        "target": trial.target,
        "recipe": trial.candidate.recipe,
        "score": None if math.isnan(trial.score) else trial.score,
        "weight": weight,
        "fit_seconds": trial.seconds,
        "row_microseconds": 1e6 * trial.row_seconds * copies,
        "megabytes": trial.size * copies / 1e6,
        "features": len(trial.candidate.features),
        "failure": trial.failure and trial.failure.splitlines()[0],
    }


def scores(model: Model, greater_is_better: Sequence[bool]) -> list[dict[str, Any]]:
    """Each target's score, for those who cannot load the model or do not trust it."""
    return [
        {"target": head.task.target, "task": head.task.name, "greater_is_better": greater}
        | {name: None if value != value else value for name, value in asdict(head.score).items()}
        for head, greater in zip(model.heads, greater_is_better, strict=True)
    ]


def holdout_table(study: Study, verdicts: Sequence[Verdict], model: Model) -> pl.DataFrame:
    """`row` counts from 0 in the training table, or in the validation table if there is one."""
    rows = np.flatnonzero(study.scheme.fold >= 0)
    answers = model.tabulate([verdict.predictions[rows] for verdict in verdicts])
    places = {"row": study.data.positions[rows], "fold": study.scheme.fold[rows].astype(np.int64)}
    return pl.DataFrame({name + "_" * (name in answers): values for name, values in places.items()}).hstack(answers)


def used_features(journal: Journal, model: Model) -> list[dict[str, str]]:
    return [{"name": name, "recipe": made.recipe} for name, made in journal.makers.items() if name in model.graph.needs]


def outcome_findings(study: Study, journal: Journal, verdicts: Sequence[Verdict], status: str) -> list[Finding]:
    findings = [finding for verdict in verdicts for finding in _verdict_findings(study, journal, verdict, status)]
    return findings + run_findings(journal, study.settings, status)


def run_findings(journal: Journal, settings: Settings, status: str) -> list[Finding]:
    findings = []
    failed = {t.candidate.recipe: t for t in reversed(journal.trials) if t.failure and not _ran_out(t)}
    for name, trial in failed.items():
        message = f"The model {name!r} failed, and the run went on. {(trial.failure or '').splitlines()[0]}"
        findings.append(Finding("recipe-failed", (), f"{message} (See trial {trial.number} in journal.jsonl.)"))
    if status == "interrupted":
        message = "The run was interrupted. This is the best model so far; resume continues the search."
        findings.append(Finding("interrupted", (), message))
    elif (
        settings.time_limit
        and not all_failed(journal.trials)
        and (settings.accuracy is None or any(trial.cut_short or _ran_out(trial) for trial in journal.trials))
    ):
        message = (
            "The clock decided how far the search went, so another run may differ. "
            "journal.jsonl records every model, and refit trains the chosen ones again."
        )
        findings.append(Finding("time-limit", (), message, "note"))
    return findings


def _ran_out(trial: Trial) -> bool:
    return trial.failure == OUT_OF_TIME


def all_failed(trials: Sequence[Trial]) -> bool:
    """Whether every model after the baseline, which comes first, failed, and not for want of time."""
    return len(trials) > 1 and all(trial.failure and not _ran_out(trial) for trial in trials[1:])


def _verdict_findings(study: Study, journal: Journal, verdict: Verdict, status: str) -> list[Finding]:
    target, score, findings = verdict.head.task.target, verdict.head.score, []
    limited = study.settings.max_latency_ms or study.settings.max_size_mb
    if all(trial.candidate.recipe == BASELINE for trial in journal.finished(target)):
        why = "No other model was finished."
        if all_failed([trial for trial in journal.trials if trial.target == target]):
            why = ALL_FAILED
        elif study.settings.time_limit and status == "finished":
            needed = max(2 * study.settings.time_limit, 5 + 2e-6 * study.data.block.size)
            why = f"The time limit was too short for a real model. Allow at least {needed:,.0f} s."
        findings.append(Finding("baseline-only", (target,), f"This model is only a constant baseline. {why}"))
    elif limited and all(trial.candidate.recipe == BASELINE for trial in verdict.weights):
        why = "Nothing better fits within max_latency_ms and max_size_mb; the leaderboard shows what each needs."
        findings.append(Finding("baseline-only", (target,), f"This model is only a constant baseline. {why}"))
    if math.isnan(score.value):
        message = (
            f"{score.metric} is undefined on the audit rows of {target!r}, for example because they hold one class."
        )
        findings.append(Finding("undefined-metric", (target,), message))
    elif not verdict.beats_baseline:
        message = (
            f"The model of {target!r} is no better than a constant baseline, beyond chance: "
            f"{score.metric} {score.value:.4g} against {score.baseline:.4g}."
        )
        findings.append(Finding("no-better-than-baseline", (target,), message))
    if sampled := [trial for trial in verdict.weights if trial.candidate.rows]:
        names = ", ".join(f"{trial.name} ({trial.candidate.rows:,})" for trial in sampled)
        findings.append(
            Finding("sampled", (), f"To fit the budget, these members learnt from fewer rows: {names}.", "note")
        )
    return findings
