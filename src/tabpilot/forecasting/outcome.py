"""What the trials so far amount to: the forecaster, the leaderboard, findings and the evidence for the report."""

import hashlib
import math
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot import __version__
from tabpilot.archive import holds_code
from tabpilot.errors import counted
from tabpilot.experiment.keeper import Results
from tabpilot.experiment.outcome import ALL_FAILED, all_failed, leaderboard_entry, run_findings
from tabpilot.findings import Finding
from tabpilot.report.forecast import Evidence
from tabpilot.scoring.forecast.chronos import CONTEXT, Chronos
from tabpilot.scoring.forecast.features import feature_memory
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.forecast.newcomers import recent_values, typical
from tabpilot.scoring.forecast.smoothing import Smoothing, context_periods
from tabpilot.scoring.graph import Graph
from tabpilot.scoring.model import Head
from tabpilot.search.journal import Journal
from tabpilot.search.trials import Trial

if TYPE_CHECKING:
    from tabpilot.forecasting.job import Job


class Outcome:
    """The journal's first trial is the seasonal naive."""

    def __init__(self, job: "Job", journal: Journal) -> None:
        self.job, self.judge, self.journal = job, job.judge, journal
        trials = self.trials = journal.finished(job.judge.task.target)
        # With models named, the baseline is only what they are compared with.
        offered = [trial for trial in trials if trial.candidate.recipe in job.models] or trials
        weights = self.judge.weights([trial.output for trial in offered]) if len(offered) > 1 else [1.0]
        self.weights = {trial: float(weight) for trial, weight in zip(offered, weights, strict=True) if weight}
        self.output = np.sum([weight * trial.output for trial, weight in self.weights.items()], axis=0)
        self.bands = self.judge.bands(self.output)
        self.baseline = self.bands if len(trials) == 1 else self.judge.bands(trials[0].output)
        self.score, self.beats_baseline = self.judge.score(self.bands[..., 0], self.baseline[..., 0])

    @cached_property
    def model(self) -> Forecaster:
        layout, panel = self.job.series.layout, self.job.series.panel
        members = tuple(self.journal.step(trial) for trial in self.weights)
        needs = [feature_memory(layout), *(context_periods(m.season) for m in members if isinstance(m, Smoothing))]
        needs += [CONTEXT for member in members if isinstance(member, Chronos)]
        history = panel if holds_code(members) else panel.recent(max(needs))
        columns = [layout.target, *layout.static, *layout.known, *layout.past]
        keeps = [f"up to {counted(history.y.shape[1], 'period')} of each series: {', '.join(c.name for c in columns)}"]
        about = {
            "id": hashlib.sha256(self.output.tobytes() + history.y.tobytes()).hexdigest()[:12],
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "tabpilot": __version__,
            "inputs": [column.name for column in self.job.schema.columns],
            "keeps": keeps + ["whatever its custom recipes keep"] * holds_code(members),
        }
        newcomer = typical(recent_values(layout, panel, panel.end))
        return Forecaster(
            layout.schema,
            Graph((), ()),
            (Head(self.judge.task, self.score, newcomer[:1]),),
            about=about,
            roles={"time": layout.clock.column.name},
            layout=layout,
            history=history,
            members=members,
            weights=np.array([*self.weights.values()]),
            intervals=self.judge.intervals(self.output, np.ones(len(self.output), bool)),
            coverage=self.judge.coverage,
            newcomer=newcomer,
        )

    def results(self, status: str) -> Results:
        recipes = list(dict.fromkeys(trial.candidate.recipe for trial in self.weights))
        return Results(
            self.model,
            self.judge.holdout(self.bands, self.job.series.rows),
            [self.judge.metric.greater_is_better],
            int(np.count_nonzero(~np.isnan(self.job.series.panel.y))),
            self.judge.backtest.describe(),
            [*self.job.findings, *self._findings(status)],
            self._leaderboard(),
            {"chosen": {"models": recipes}, "importance": []},
        )

    def evidence(self) -> Evidence:
        backtest = self.judge.backtest
        panels = self.judge.panel(self.bands), self.judge.panel(self.baseline)
        return Evidence(backtest.question, backtest.audit, backtest.actual, self.bands, self.baseline[..., 0], *panels)

    def _leaderboard(self) -> list[dict[str, Any]]:
        """Scores are on the search windows. Members first, then by score."""

        def rank(trial: Trial) -> tuple[float, float]:
            error = math.inf if math.isnan(trial.score) else self.judge.metric.error(trial.score)
            return -self.weights.get(trial, 0), error

        return [
            leaderboard_entry(trial, self.weights.get(trial, 0.0)) for trial in sorted(self.journal.trials, key=rank)
        ]

    def _unbeaten(self) -> tuple[str, float] | None:
        """A naive forecast that does as well, and its score. With no real season, the last value is the one to beat."""
        if not self.beats_baseline:
            return "seasonal naive", self.score.baseline
        for trial in self.trials:
            if trial.candidate.recipe == "naive":
                score, better = self.judge.score(self.bands[..., 0], self.judge.bands(trial.output)[..., 0])
                return None if better else ("last value", score.baseline)
        return None

    def _coverage_findings(self) -> list[Finding]:
        """A shock that moves all the series one way breaks many intervals at once, and could come again."""
        backtest, wanted = self.judge.backtest, self.judge.coverage
        cells = self.judge.cells(backtest.audit)
        actual, (_, lower, upper) = backtest.actual[cells], self.bands[cells].T
        above, below = np.mean(actual > upper), np.mean(actual < lower)
        chance = 2 * math.sqrt(wanted * (1 - wanted) / backtest.audit.sum())
        if above + below <= 1 - wanted + max(chance, (1 - wanted) / 2):
            return []
        message = (
            f"The {wanted:.0%} intervals held only {1 - above - below:.0%} of the latest values: {above:.0%} were "
            f"above theirs and {below:.0%} below. The model's intervals have been set again with those errors included."
        )
        return [Finding("low-coverage", (self.judge.task.target,), message)]

    def _findings(self, status: str) -> list[Finding]:
        target, score, limit, findings = (self.judge.task.target,), self.score, self.job.settings.time_limit, []
        if len(self.trials) == 1 and self.job.models != (self.trials[0].candidate.recipe,):
            advice = f" Allow at least {max(2 * limit, 5):,.0f} s." if limit and status == "finished" else ""
            why = ALL_FAILED if all_failed(self.journal.trials) else f"No other model was finished.{advice}"
            message = f"This model is only the seasonal naive forecast. {why}"
            findings.append(Finding("baseline-only", target, message))
        if math.isnan(score.value):
            message = f"{score.metric} is undefined on the audit windows, for example because values there are zero."
            findings.append(Finding("undefined-metric", target, message))
        elif rival := self._unbeaten():
            message = (
                f"The forecast of {target[0]!r} is no better than the {rival[0]}, beyond chance: "
                f"{score.metric} {score.value:.4g} against {rival[1]:.4g}."
            )
            findings.append(Finding("no-better-than-baseline", target, message))
        for card in self.job.added.cards:
            weight = sum(weight for trial, weight in self.weights.items() if trial.candidate.recipe == card.name)
            message = f"The {card.kind} {card.name} has {weight:.0%} of the blend."
            findings.append(Finding("custom-recipe", (), message, "note"))
        return findings + self._coverage_findings() + run_findings(self.journal, self.job.settings, status)
