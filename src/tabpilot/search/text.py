"""The features that come from text: readings, as recipes need them, and ordinary features made from readings."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tabpilot.archive import array_bytes
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature, Idea, Transformer
from tabpilot.search.pool import OUT_OF_TIME, CallFailed
from tabpilot.search.problem import Derived, Makers, Problem, ancestry, derive
from tabpilot.search.readings import compute_reading, fit_reading
from tabpilot.search.runner import Runner

_SHARE = 0.45
"""The part of what is left that one transformer may take, unless the user named it."""
_BYTE_SECONDS = 3.5e-8
"""What a large step adds to the end of a run, which saves the model, loads it and explains it."""


class TextEngineer:
    """Each idea is paid for when it is first needed. One that fails is reported, and not tried again."""

    def __init__(self, runner: Runner, transformers: Sequence[Transformer], findings: list[Finding]) -> None:
        self.runner, self.problem, self.journal = runner, runner.problem, runner.journal
        self.transformers, self.findings = transformers, findings
        self._failed: set[object] = set()

    def seconds(self, needs: Sequence[Idea]) -> float:
        """What these readings still cost."""
        return sum(self._seconds(idea) for idea in needs if not self._known(idea))

    def read(self, needs: Sequence[Idea]) -> tuple[Feature, ...] | None:
        """A feature for each of these readings, or None if one cannot be had."""
        features: list[Feature] = []
        for idea in needs:
            if not (made := self.make(idea)):
                return None
            features += made
        return tuple(features)

    def features(self, features: Sequence[Feature]) -> list[Feature]:
        """What the transformers make of the text among `features`, as far as the budget goes."""
        task, rows, made = self.problem.task, len(self.problem.scheme.training), []
        ideas = [idea for recipe in self.transformers for idea in recipe.propose(features, task, rows)]
        # Where readings were paid for already, the recipe that uses more of them is the stronger.
        for idea in sorted(ideas, key=lambda idea: (not idea.sure, -len(idea.needs))):
            seconds = self._seconds(idea)
            fits = 1 + self.runner.fits() * idea.recipe.cross_fitted
            affordable = idea.sure or self.seconds(idea.needs) + fits * seconds <= _SHARE * self.runner.left()
            if affordable and (inputs := self.read(idea.needs)):
                made += self.make(replace(idea, inputs=inputs))
        return made

    def restore(self, features: Sequence[Feature]) -> list[Feature]:
        """Those of a stopped run's features that can be computed again."""
        lost = set[Derived]()
        for derived in dict.fromkeys(ancestry(self.journal.makers, features).values()):
            if (idea := self.problem.idea_of(derived)).recipe.reads_text and not self.make(idea):
                lost.add(derived)
        return [f for f in features if lost.isdisjoint(ancestry(self.journal.makers, [f]).values())]

    def make(self, idea: Idea) -> list[Feature]:
        """Fit an idea unless the journal has it, and compute what is slow, so that no trial has to."""
        if idea.key in self._failed or idea.key in self.journal.unreadable:
            return []
        seconds = self._seconds(idea)
        try:
            if idea.recipe.gives_reading:
                with self.runner.budget.for_all_targets():
                    derived = self._reading(idea, seconds)
            else:
                derived = self._features(idea, seconds)
        except CallFailed as error:
            (self.journal.unreadable if idea.recipe.gives_reading else self._failed).add(idea.key)
            if str(error) != OUT_OF_TIME:
                self.findings.append(_failure(idea, str(error).splitlines()[0]))
            return []
        return [feature for feature in derived.outputs if feature.distinct > 1]

    def _reading(self, idea: Idea, seconds: float) -> Derived:
        known = self._known(idea)
        if known and known.outputs[0].name in self.journal.readings:
            return known
        waiting = seconds / self.runner.workers.count
        if idea.recipe.fetches and time.time() + waiting > self.runner.budget.deadline:
            raise CallFailed(f"It would take about {waiting:,.0f} s, and less was left. Raise time_limit.")
        derived = known or fit_reading(self.runner, idea, seconds)
        self.runner.budget.spend(seconds)
        self.runner.budget.end -= _BYTE_SECONDS * array_bytes(derived.step)
        stand_in, row_seconds = compute_reading(self.runner, derived, seconds)
        derived = known or self.journal.add_derived(replace(derived, row_seconds=row_seconds), self.problem.features)
        self.journal.readings[derived.outputs[0].name] = stand_in
        return derived

    def _features(self, idea: Idea, seconds: float) -> Derived:
        # A transformer may have to import a training library first.
        runner, allowed = self.runner, 5 + 2 * seconds
        if not (derived := self._known(idea)):
            runner.budget.spend(seconds)
            fitted = runner.call(derive, runner.makers(idea.inputs), idea, seconds=allowed).result()
            derived = self.journal.add_derived(fitted, self.problem.features)
        if idea.recipe.cross_fitted:
            makers, splits = runner.makers(derived.outputs), range(len(self.problem.scheme.repeats[0]))
            runner.budget.spend(seconds * len(splits))
            for call in [runner.call(_cross_fit, makers, derived.outputs[0], i, seconds=allowed) for i in splits]:
                call.result()
        return derived

    def _known(self, idea: Idea) -> Derived | None:
        usable = (one for one in self.journal.derived if one.target in (None, self.problem.task.target))
        return next(
            (one for one in usable if one.recipe == idea.recipe.name and self.problem.idea_of(one).key == idea.key),
            None,
        )

    def _seconds(self, idea: Idea) -> float:
        makers = ancestry(self.journal.makers, idea.inputs)
        columns = dict.fromkeys(f for derived in makers.values() for f in derived.inputs) or idea.inputs
        return idea.recipe.seconds(tuple(columns), self.problem.task, len(self.problem.y))


def _cross_fit(problem: Problem, makers: Makers, feature: Feature, split: int) -> None:
    """Leaves the feature in the cache that the workers share."""
    problem.rows([feature], makers, np.arange(1), split=(0, split))


def _failure(idea: Idea, reason: str) -> Finding:
    columns = tuple(dict.fromkeys(source for feature in idea.inputs for source in feature.sources))
    if idea.recipe.fetches:
        return Finding("no-encoder", columns, f"The run went on without a pretrained encoder. {reason}")
    return Finding("recipe-failed", columns, f"The transformer {idea.recipe.name} failed and is left out. {reason}")
