"""Driving the searches of a study, and keeping a valid model on disk while they run."""

import math
import time
from collections.abc import Callable
from functools import partial

from tabpilot.builtin import BASELINE
from tabpilot.experiment.assemble import Verdict, build_model, judge
from tabpilot.experiment.keeper import Keeper, Results
from tabpilot.experiment.limits import blend_limits
from tabpilot.experiment.outcome import holdout_table, leaderboard, outcome_findings, used_features
from tabpilot.experiment.study import Study
from tabpilot.findings import Finding
from tabpilot.search.blend import Weights
from tabpilot.search.budget import Budget
from tabpilot.search.journal import Journal
from tabpilot.search.pool import Pool
from tabpilot.search.runner import Runner, run_here
from tabpilot.search.search import Search
from tabpilot.search.trials import Candidate, Trial


class Run:
    def __init__(self, study: Study, keeper: Keeper, trust: bool = False) -> None:
        self.study, self.keeper, self.journal = study, keeper, Journal(keeper.folder, trust)
        self.limits = blend_limits(study.data, self.journal, study.settings)
        leaks = [Finding(**finding) for finding in keeper.record.get("findings", []) if finding["code"] == "leak"]
        self.findings = [*study.findings, *leaks]
        self.fixed: dict[str, Weights] = {}

    def execute(self, workers: Pool, work: Callable[["Run", int, Runner], None]) -> list[Verdict]:
        """Do `work` for each target in turn. Ctrl-C ends the search and keeps the best model so far."""
        study, total = self.study, self.study.work
        seconds = study.expected_seconds(workers.count)
        self.keeper.begin(study.describe(seconds, workers.count), seconds, self.findings)
        for problem, target in zip(study.problems, study.data.targets, strict=True):
            if not self.journal.finished(target.task.target):
                run_here(problem, target.metric, self.journal, Candidate("Baseline", BASELINE, {}, ()))

        end = math.inf
        with self.keeper.searching(workers) as scratch:
            if not self.keeper.throwaway:
                self.save()
            for index, (problem, target) in enumerate(zip(study.problems, study.data.targets, strict=True)):
                end = min(end, self._deadline())
                deadline = time.time() + (end - time.time()) / (len(study.problems) - index)
                budget = Budget(total / len(study.problems) ** 0.5, deadline, workers.count, end)
                features = workers.their_path(scratch / f"features-{index}")
                shared = workers.share(problem.for_workers(features), scratch / f"problem-{index}")
                on_trial = partial(self._on_trial, index)
                work(self, index, Runner(problem, target.metric, self.journal, workers, budget, on_trial, shared))
                end = budget.end
        return self.save()

    def search(self, index: int, runner: Runner) -> None:
        study = self.study
        Search(runner, study.learners, study.transformers, study.settings, self.limits, self.findings).run(
            study.columns[index]
        )

    def verdicts(self) -> list[Verdict]:
        settings, pairs = self.study.settings, zip(self.study.problems, self.study.data.targets, strict=True)
        return [
            judge(problem, target.metric, settings, self.journal, self.limits, self.fixed.get(target.task.target))
            for problem, target in pairs
        ]

    def save(self) -> list[Verdict]:
        """Write the model and results as they stand."""
        began, study, journal, verdicts = time.time(), self.study, self.journal, self.verdicts()
        model = build_model(study.data, journal, verdicts, study.settings)
        rules = [rule for verdict in verdicts for trial in verdict.weights for rule in trial.rules]
        results = Results(
            model,
            holdout_table(study, verdicts, model),
            [target.metric.greater_is_better for target in study.data.targets],
            study.data.training,
            study.scheme.description,
            [*self.findings, *outcome_findings(study, journal, verdicts, self.keeper.status)],
            leaderboard(study, journal, verdicts),
            {"features": used_features(journal, model), "rules": rules},
        )
        self.keeper.save(results, began)
        return verdicts

    def _deadline(self) -> float:
        """When the search must end to leave time for the blend, the file and the report."""
        limit = self.study.settings.time_limit
        if limit is None:
            return math.inf
        return self.keeper.started + limit - min(0.3 * limit, 0.35 + 0.025 * limit + 2 * self.keeper.saving_seconds)

    def _on_trial(self, index: int, trial: Trial) -> None:
        metric, trials = self.study.data.targets[index].metric, self.journal.finished(trial.target)
        name = f"{trial.target} {metric.name}" if len(self.study.problems) > 1 else metric.name
        self.keeper.announce(trial, trials, name, metric.error)
        if not trial.failure and self.keeper.save_is_due(self._deadline(), urgent=len(trials) == 2):
            self.save()
