"""Trying a forecast's methods, and keeping a valid model on disk meanwhile."""

import math
import time
from typing import TYPE_CHECKING

from tabpilot.experiment.keeper import Keeper
from tabpilot.experiment.recipes import leash_for
from tabpilot.forecasting.methods import Problem
from tabpilot.forecasting.outcome import Outcome
from tabpilot.forecasting.plan import Plan
from tabpilot.forecasting.trials import Attempt
from tabpilot.recipes.contracts import Control
from tabpilot.report.forecast import finish_forecast
from tabpilot.scoring.steps import Mean
from tabpilot.search.journal import Journal
from tabpilot.search.pool import Pool

if TYPE_CHECKING:
    from tabpilot.forecasting.job import Job


class Run:
    def __init__(self, job: "Job", plan: Plan, keeper: Keeper) -> None:
        self.job, self.judge, self.plan, self.keeper = job, job.judge, plan, keeper
        self.journal = Journal(keeper.folder, trust=bool(job.added.cards))

    def execute(self, workers: Pool) -> None:
        """Ctrl-C ends the search and keeps the best blend so far."""
        plan, keeper = self.plan, self.keeper
        keeper.begin(plan.lines, plan.expected_seconds, self.job.findings)
        if not self.journal.trials:
            self._keep(Attempt.start(plan.baseline, self.judge, 1, None, plan.problem, Control(0), math.inf))
        with keeper.searching(workers) as scratch:
            self._search(workers, workers.share(plan.problem, scratch / "problem"))
        outcome = self._save()
        finish_forecast(keeper.folder, keeper.record, outcome.model, outcome.evidence(), self.job.test)

    def _search(self, workers: Pool, shared: Problem) -> None:
        settings, plan, deadline = self.job.settings, self.plan, self.keeper.started + self.plan.allowed
        control = Control(
            settings.seed, "squared" if self.judge.metric.loss == "squared" else "absolute", deadline=deadline
        )
        done = [(t.candidate.label, t.candidate.options) for t in self.journal.finished(self.judge.task.target)]
        # A user's recipe must not use up the time of all that come after it.
        timeouts = {card.name: min(1e6, leash_for(settings).seconds) for card in self.job.added.cards}
        attempts = [
            Attempt.start(method, self.judge, plan.refits, workers, shared, control, timeouts.get(method.name, 1e6))
            for method in plan.methods
            if (method.label, method.options) not in done
        ]
        for attempt in attempts:
            if attempt is attempts[0] or self.keeper.save_is_due(deadline):
                self._save()
            self._keep(attempt)

    def _keep(self, attempt: Attempt) -> None:
        trial, member = attempt.finish(len(self.journal.trials), self.judge)
        self.journal.add_trial(trial, member and Mean((member,)))
        self.keeper.announce(trial, self.journal.trials, self.judge.metric.name, self.judge.metric.error)

    def _save(self) -> Outcome:
        began, outcome = time.time(), Outcome(self.job, self.journal)
        self.keeper.save(outcome.results(self.keeper.status), began)
        return outcome
