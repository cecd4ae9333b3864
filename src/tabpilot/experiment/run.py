"""Driving the searches of a study, and keeping a valid model on disk while they run."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from tabpilot.builtin import BASELINE
from tabpilot.experiment import folder as files
from tabpilot.experiment.assemble import Verdict, build_model, judge
from tabpilot.experiment.limits import blend_limits
from tabpilot.experiment.outcome import holdout_table, leaderboard, outcome_findings, scores, used_features
from tabpilot.experiment.study import Study
from tabpilot.files import replacing
from tabpilot.findings import Finding
from tabpilot.scoring.model import MODEL_FILE
from tabpilot.search.blend import Weights
from tabpilot.search.budget import Budget
from tabpilot.search.journal import Journal
from tabpilot.search.pool import Pool
from tabpilot.search.runner import Runner, run_here
from tabpilot.search.search import Search
from tabpilot.search.trials import Candidate, Trial


class Progress(Protocol):
    def begin(self, plan: Sequence[str], seconds: float) -> None: ...
    def trial(self, trial: Trial, metric: str, best: float) -> None: ...
    def findings(self, findings: Sequence[Finding]) -> None: ...


class Run:
    """`record` is what experiment.json holds. `started` is the Unix time at which the user's call began."""

    def __init__(
        self,
        study: Study,
        folder: Path,
        record: dict[str, Any],
        started: float,
        progress: Progress,
        trust: bool = False,
    ) -> None:
        self.study, self.folder, self.record, self.started, self.progress = study, folder, record, started, progress
        self.journal = Journal(folder, trust)
        self.limits = blend_limits(study.data, self.journal, study.settings)
        self.findings = [*study.findings, *(Finding(**f) for f in record.get("findings", []) if f["code"] == "leak")]
        self.fixed: dict[str, Weights] = {}
        self._saved_at, self._saving_seconds = -math.inf, 0.0

    def execute(self, workers: Pool, work: Callable[["Run", int, Runner], None]) -> list[Verdict]:
        """Do `work` for each target in turn. Ctrl-C ends the search and keeps the best model so far."""
        study, total = self.study, self.study.work
        seconds = self.record["expected_seconds"] = study.expected_seconds(workers.count)
        self.record["plan"] = study.describe(seconds, workers.count)
        self.progress.begin(self.record["plan"], seconds)
        self.progress.findings(self.findings)
        for problem, target in zip(study.problems, study.data.targets, strict=True):
            if not self.journal.finished(target.task.target):
                run_here(problem, target.metric, self.journal, Candidate("Baseline", BASELINE, {}, ()))

        scratch, status, end = self.folder / "scratch", "finished", math.inf
        scratch.mkdir(exist_ok=True)
        try:
            self.save("running")
            for index, (problem, target) in enumerate(zip(study.problems, study.data.targets, strict=True)):
                end = min(end, self._deadline())
                deadline = time.time() + (end - time.time()) / (len(study.problems) - index)
                budget = Budget(total / len(study.problems) ** 0.5, deadline, workers.count, end)
                features = workers.their_path(scratch / f"features-{index}")
                shared = workers.share(problem.for_workers(features), scratch / f"problem-{index}")
                on_trial = partial(self._on_trial, index)
                work(self, index, Runner(problem, target.metric, self.journal, workers, budget, on_trial, shared))
                end = budget.end
        except KeyboardInterrupt:
            status = "interrupted"
        finally:
            workers.close()
            shutil.rmtree(scratch, ignore_errors=True)
        return self.save(status)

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

    def save(self, status: str) -> list[Verdict]:
        """Write the model and results as they stand."""
        began, verdicts = time.time(), self.verdicts()
        model = build_model(self.study.data, self.journal, verdicts, self.study.settings)
        model.save(self.folder / MODEL_FILE)
        with replacing(self.folder / files.HOLDOUT) as scratch:
            holdout_table(self.study, verdicts, model).write_parquet(scratch)
        findings = list(dict.fromkeys([*self.findings, *outcome_findings(self.study, self.journal, verdicts, status)]))
        self.record |= {
            "status": status,
            "model_id": model.id,
            "scores": scores(model, [target.metric.greater_is_better for target in self.study.data.targets]),
            "seconds": round(time.time() - self.started, 2),
            "rows": self.study.data.training,
            "validation": self.study.scheme.description,
            "findings": [asdict(finding) for finding in findings],
            "leaderboard": leaderboard(self.study, self.journal, verdicts),
            "features": used_features(self.journal, model),
            "rules": [rule for verdict in verdicts for trial in verdict.weights for rule in trial.rules],
        }
        files.write_record(self.folder, self.record)
        self._saved_at, self._saving_seconds = time.time(), time.time() - began
        return verdicts

    def _deadline(self) -> float:
        """When the search must end to leave time for the blend, the file and the report."""
        limit = self.study.settings.time_limit
        if limit is None:
            return math.inf
        return self.started + limit - min(0.3 * limit, 0.35 + 0.025 * limit + 2 * self._saving_seconds)

    def _on_trial(self, index: int, trial: Trial) -> None:
        metric, trials = self.study.data.targets[index].metric, self.journal.finished(trial.target)
        scores = [other.score for other in trials if not math.isnan(other.score)]
        name = f"{trial.target} {metric.name}" if len(self.study.problems) > 1 else metric.name
        self.progress.trial(trial, name, min(scores, key=metric.error, default=math.nan))
        now = time.time()
        due = len(trials) == 2 or now - self._saved_at > max(5, 25 * self._saving_seconds)
        if due and not trial.failure and self._deadline() - now > 8:
            self.save("running")
