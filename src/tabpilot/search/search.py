"""The search for one target: a first model, rounds of features, a portfolio, and then tuning."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import mode

import numpy as np

from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Brief, Feature, Learner, Proposal, Transformer
from tabpilot.search.blend import Limits, choose_blend
from tabpilot.search.engineering import Engineer
from tabpilot.search.leaks import find_suspects, leak_finding, others_fall_short
from tabpilot.search.pool import OUT_OF_TIME
from tabpilot.search.runner import Runner
from tabpilot.search.trials import Candidate, Trial
from tabpilot.search.tuning import Tuner
from tabpilot.settings import Settings

_PATIENCE = 40
"""After this many trials in a row with no gain, the family that had most of them is tuned no more."""


class Search:
    """Every trial goes into the journal, so a search that finds trials there carries on from them."""

    def __init__(
        self,
        runner: Runner,
        learners: Sequence[Learner],
        transformers: Sequence[Transformer],
        settings: Settings,
        limits: Limits,
        findings: list[Finding],
    ) -> None:
        self.runner, self.problem, self.learners = runner, runner.problem, learners
        self.settings, self.limits, self.findings = settings, limits, findings
        self.engineer = Engineer(runner, transformers, findings)
        self.features: list[Feature] = []
        self.pace: float | None = None
        self._first_counted = 0
        self._tried: set[str] = set()
        self._probes: list[Proposal] = []
        self._probe_seconds = min(0.07 * runner.left(), 0.8 + 0.025 * runner.left(), 2e-6 * self.problem.block.size + 1)
        self._most_features = max(300, int(0.1 * runner.left() / (0.008 + 1e-6 * len(self.problem.y))))

    @property
    def trials(self) -> list[Trial]:
        return self.runner.journal.finished(self.problem.task.target)

    def run(self, columns: Sequence[Feature]) -> None:
        # Any trial after the probes has the settled features. A run that was stopped sooner settles them again.
        candidates = [trial.candidate for trial in self.trials[1:]]
        if settled := [c for c in candidates if not (c.probing or any(f.is_reading for f in c.features))]:
            self.features = self.engineer.text.restore(settled[-1].features)
            self.pace = next((trial.pace for trial in reversed(self.trials) if trial.candidate.probing), None)
            # With far more time than the search has had, it is worth starting again from the features that it found.
            if self.runner.left() > 4 * sum(trial.work for trial in self.trials) and (model := self._probe()):
                self._first_counted = model.number
                self._evolve(model)
        else:
            first = self._first_model(columns)
            if first := self._read_text() or first:
                self._evolve(first)
        if self.features:
            total = self.runner.left()
            self._run(self._portfolio(min(total, 14 + 0.25 * total)))
            self._run(self._encores(0.6 * self.runner.left()))
            self._tune()

    def _first_model(self, columns: Sequence[Feature]) -> Trial | None:
        """A quick model, which sizes the work and settles what to do about columns that look like leaks."""
        suspects = find_suspects(self.problem)
        doubtful = suspects.keys() - {*self.settings.keep_columns, *self.settings.monotonic}
        self.features = self.engineer.add_sure([f for f in columns if f.sources[0] not in doubtful])
        first = self._probe()
        dropped = bool(
            doubtful and first and others_fall_short(self.problem, self.trials[0], first, min(suspects.values()))
        )
        self.findings += [
            leak_finding(name, self.problem.task.target, dropped and name in doubtful) for name in suspects
        ]
        if doubtful and not dropped:
            self.features = self.engineer.add_sure(columns)
            first = self._probe()
        return first

    def _read_text(self) -> Trial | None:
        """The models of text that are all but sure to help, and then a quick model with features from the text."""
        for proposal in self._proposals(self._brief(0.35 * self.runner.left())):
            if proposal.needs and proposal.promise >= 0.9 and proposal.label not in self._done():
                self._run(self._affordable([proposal]))
        wanted = not all(learner.reads_text for learner in self.learners)
        if not (wanted and (new := self.engineer.text.features(self.features))):
            return None
        self.features, self._probes = [*self.features, *new], []
        return self._probe()

    def _probe(self) -> Trial | None:
        """Fit the most promising learner quickly. Every probe has the same options, so that probes compare features."""
        if not self._probes and self.features:
            self._probes = [p for p in self._proposals(self._brief(self._probe_seconds)) if not p.needs][:3]
        for proposal in self._probes:
            (trial,) = self.runner.run(
                [replace(self._candidate(proposal), label=f"{proposal.label}, quick", probing=True)]
            )
            if not trial.failure:
                self.pace = trial.pace
                self._tried.add(proposal.recipe.name)
                return trial
        return None

    def _evolve(self, model: Trial) -> None:
        """Screen features against the latest model's residuals, and keep each round that a quick model gains from."""
        evidence = 0.0
        for _ in range(5):
            left = self.runner.left()
            # When every row is audited, only evidence that no one fold could supply will do. Where features have
            # just paid well, weaker evidence is worth a try.
            bar = 4.0 if self.problem.scheme.rotates else 1.2 if evidence > 5 else 3.5
            new = self.engineer.screen(self.features, model, 0.05 * left, int(np.clip(3 * left**0.5, 6, 24)), bar)
            useful = self._useful(model)
            self.features = [*useful, *new]
            if not new or self.runner.left() < 8 * model.work:
                return
            better = self._probe()
            evidence = self._gain(model, better) if better else 0.0
            if not (better and evidence > 0.5 and self._error(better) <= self._error(model)):
                self.features = useful
                return
            if evidence < 2:
                return
            model = better

    def _gain(self, old: Trial, new: Trial) -> float:
        """How much lower the new trial's loss is, in standard errors."""
        rows, problem = self.problem.scheme.search, self.problem
        before, after = (problem.task.losses(problem.learnable[rows], trial.output[rows]) for trial in (old, new))
        gains = (before - after) * problem.fit_weight[rows]
        return float(gains.mean() * len(rows) ** 0.5 / (gains.std() + 1e-30))

    def _useful(self, model: Trial) -> list[Feature]:
        """Without those that the model never used. That is a choice, so it cannot be made when every row is audited."""
        if model.importance is None or self.problem.scheme.rotates or len(self.features) <= 30:
            return self.features
        share = model.importance / max(model.importance.sum(), 1e-30)
        floor = np.sort(share)[-300:][0]
        useless = {f for f, part in zip(model.candidate.features, share, strict=True) if part <= 0 or part < floor}
        return [feature for feature in self.features if feature not in useless] if share.any() else self.features

    def _portfolio(self, seconds: float) -> Iterator[Candidate]:
        """Unlike models, in order of promise."""
        done = self._done()
        return self._affordable(p for p in self._proposals(self._brief(seconds)) if p.label not in done)

    def _done(self) -> set[str]:
        trials, target = self.runner.journal.trials[self._first_counted :], self.problem.task.target
        return {t.candidate.label for t in trials if t.target == target and t.failure != OUT_OF_TIME}

    def _encores(self, seconds: float) -> Iterator[Candidate]:
        """The members of the blend again, where more effort is to be had. Time is shared out by weight."""
        members = {trial.candidate.label: (weight, trial) for trial, weight in self._blend().items() if weight > 0.1}
        for label, (weight, trial) in sorted(members.items(), key=lambda item: -item[1][0]):
            allowed = weight * seconds / self.runner.fits(trial.candidate.recipe)
            variants = [
                p for k in range(-4, 12) for p in self._proposals(self._brief(seconds * 1.3**k)) if p.label == label
            ]
            fitting = [p for p in variants if 1.6 * trial.candidate.seconds < p.seconds <= allowed]
            yield from self._affordable(replace(p, label=f"{label}, longer", promise=1) for p in fitting[-1:])

    def _tune(self) -> None:
        """Draw variants of the learners so that their time is in proportion to their weight in the blend."""
        seed, blind = self.settings.seed + len(self.trials), self.problem.scheme.rotates
        tuners = {learner.name: Tuner(learner, seed, blind) for learner in self.learners}
        spent, last_gain = defaultdict[str, float](float), len(self.trials)
        for trial in self.trials:  # A family that has cost much and earned no weight gets no further turn.
            spent[trial.candidate.recipe] += trial.work

        def candidates() -> Iterator[Candidate]:
            shares = defaultdict[str, float](float)
            for turn in itertools.count():
                if not tuners or self.runner.left() <= 0.2:
                    return
                if turn % 4 == 0:
                    shares.clear()
                    for trial, weight in self._blend().items():
                        shares[trial.candidate.recipe] += weight
                name = max(tuners, key=lambda name: (shares[name] + 0.01) / (spent[name] + 1))
                tried = [trial.work for trial in self.trials if trial.candidate.recipe == name]
                left = self.runner.left(name)
                seconds = min(0.8 * left, max([*tried, left / 8])) / self.runner.fits(name)
                proposal = tuners[name].ask(replace(self._brief(0), seconds=seconds)) if tried else None
                if candidate := next(self._affordable([replace(proposal, promise=1)] if proposal else []), None):
                    spent[name] += candidate.seconds * self.runner.fits(name)
                    yield replace(candidate, repeat=turn % len(self.problem.scheme.repeats))
                else:
                    del tuners[name]

        for trial in self.runner.run(candidates()):
            name = trial.candidate.recipe
            if trial.failure:
                tuners.pop(name, None)
            elif name in tuners:
                tuners[name].tell(trial, self._error(trial))
                if all(self._error(trial) < self._error(t) for t in self.trials[:-1] if t.candidate.recipe == name):
                    last_gain = len(self.trials)
            if len(self.trials) - last_gain > _PATIENCE:
                tuners.pop(mode(t.candidate.recipe for t in self.trials[last_gain:]), None)
                last_gain = len(self.trials)

    def _run(self, candidates: Iterable[Candidate]) -> None:
        for _ in self.runner.run(candidates):
            pass

    def _affordable(self, proposals: Iterable[Proposal]) -> Iterator[Candidate]:
        for proposal in proposals:
            name, candidate = proposal.recipe.name, self._candidate(proposal)
            untried = name not in self._tried
            cost = candidate.seconds * self.runner.fits(name) + 4 * untried * proposal.recipe.start_up
            # A reading that runs out of time leaves nothing, so it must fit with room to spare.
            cost += 1.5 * self.engineer.text.seconds(proposal.needs)
            # The less a proposal promises, the smaller the part of what is left that it may take.
            allowed = self.runner.left(name) * min(1.1, 3 * proposal.promise**2)
            # A learner that the user singled out gets one trial, whatever it costs.
            owed = untried and (proposal.recipe.added or self.settings.models or self.settings.interpretability >= 7)
            # So does a model of text that is certain to help, without which there might be none.
            certain = untried and proposal.needs and proposal.promise == 1
            if (owed or certain or cost <= allowed) and (
                readings := self.engineer.text.read(proposal.needs)
            ) is not None:
                self._tried.add(name)
                yield replace(candidate, features=readings or candidate.features)

    def _proposals(self, brief: Brief) -> list[Proposal]:
        proposals = [p for learner in self.learners for p in learner.propose(brief)]
        if all(feature.kind == "text" for feature in self.features) and any(p.needs for p in proposals):
            proposals = [p for p in proposals if p.recipe.reads_table]  # The others would see only lengths.
        return sorted(proposals, key=lambda p: -p.promise)

    def _brief(self, seconds: float) -> Brief:
        rows = max(len(split.train) for split in self.problem.scheme.repeats[0])
        features = sorted(self.features, key=lambda feature: feature.kind != "text")[: self._most_features]
        return Brief(self.problem.task, rows, tuple(features), max(seconds, 0.01) / self.runner.fits(), self.pace)

    def _candidate(self, proposal: Proposal) -> Candidate:
        number, recipe = self.runner.started, proposal.recipe
        handling = 0.01 + len(self.features) * (4e-5 + 6e-9 * len(self.problem.y))
        return Candidate(
            proposal.label,
            recipe.name,
            recipe.options,
            tuple(self.features),
            proposal.seconds + handling,
            proposal.rows,
            seed=(self.settings.seed + 104_729 * number) % 2**31,
            most_features=self._most_features,
        )

    def _blend(self) -> dict[Trial, float]:
        return choose_blend(self.problem, self.runner.metric, self.trials, self.problem.scheme.search, self.limits)

    def _error(self, trial: Trial) -> float:
        return self.runner.metric.error(trial.score)
