"""Growing the set of features: ideas from the transformers, screened and then fitted."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from itertools import islice, takewhile
from typing import Any

from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Feature, Idea, Transformer
from tabpilot.search.pool import OUT_OF_TIME, CallFailed
from tabpilot.search.problem import derive
from tabpilot.search.runner import Runner
from tabpilot.search.screening import Residuals, select, weigh
from tabpilot.search.text import TextEngineer
from tabpilot.search.trials import Trial

_IDEA_SECONDS, _ROW_SECONDS = 2e-4, 4e-8


class Engineer:
    def __init__(self, runner: Runner, transformers: Sequence[Transformer], findings: list[Finding]) -> None:
        self.runner, self.problem, self.journal = runner, runner.problem, runner.journal
        self.transformers, self.findings = [recipe for recipe in transformers if not recipe.reads_text], findings
        self.text = TextEngineer(runner, [recipe for recipe in transformers if recipe.reads_text], findings)

    def add_sure(self, features: Sequence[Feature], keys: bool = False) -> list[Feature]:
        """`features` and those that are made from them as a matter of course: either `keys`, or all the rest."""
        recipes = [recipe for recipe in self.transformers if (recipe.gives == "key") == keys]
        ideas = [
            idea for recipe in recipes for idea in takewhile(lambda idea: idea.sure, self._ideas(recipe, features))
        ]
        return [*features, *self.make(ideas)]

    def screen(self, features: Sequence[Feature], model: Trial, seconds: float, most: int, bar: float) -> list[Feature]:
        """The features of up to `most` ideas whose z-score against `model` reaches `bar`, found in about `seconds`."""
        importance = dict(
            zip(model.candidate.features, [] if model.importance is None else model.importance, strict=False)
        )
        by_source = {f.sources: value for f, value in sorted(importance.items(), key=lambda item: item[1])}

        def rank(feature: Feature) -> float:
            return -max(importance.get(feature, 0), 0.9 * by_source.get(feature.sources, 0))

        ranked = sorted(self.add_sure(sorted(features, key=rank), keys=True), key=rank)
        residuals = Residuals.of(self.problem, model.output, max(30_000, int(seconds / 300 / _ROW_SECONDS)))
        each = _IDEA_SECONDS + len(residuals.rows) * _ROW_SECONDS
        affordable = int(min(max(seconds / each, 60), 2_000))
        used = {
            self.problem.idea_of(self.journal.makers[f.name]).key for f in features if f.name in self.journal.makers
        }

        calls = []
        for recipe in self.transformers:
            fresh = (idea for idea in self._ideas(recipe, ranked) if not idea.sure and idea.key not in used)
            ideas = list(islice(fresh, max(2, int(affordable * recipe.share))))
            calls += [(part, self._call(weigh, part, residuals, seconds=seconds)) for part in _batches(ideas, 50)]
        self.runner.budget.spend(1.5 * each * sum(len(part) for part, _ in calls))
        scored = [pair for part, call in calls for pair in zip(self._result(call, part) or [], part, strict=False)]

        passed = [idea for z, idea in sorted(scored, key=lambda pair: -pair[0]) if z >= bar][: 3 * most]
        if not passed:
            return []
        inputs, extensions = self._inputs(ranked), affordable // (2 * most)
        makers = self.runner.makers(inputs)
        call = self.runner.call(select, makers, passed, residuals, inputs, bar, most, extensions, seconds=seconds)
        return self.make([idea for idea in self._result(call, passed) or [] if idea.key not in used])

    def make(self, ideas: Sequence[Idea]) -> list[Feature]:
        """Fit ideas, reusing any that the journal has: those that ignore the target serve every target."""
        known = {
            self.problem.idea_of(derived).key: derived
            for derived in self.journal.derived
            if derived.target in (None, self.problem.task.target)
        }
        seconds = 10 * len(self.problem.y) * _ROW_SECONDS
        calls = [
            (idea, self.runner.call(derive, self.runner.makers(idea.inputs), idea, seconds=seconds))
            for idea in ideas
            if idea.key not in known
        ]
        for idea, call in calls:
            if derived := self._result(call, [idea]):
                known[idea.key] = self.journal.add_derived(derived, self.problem.features)
        return [f for idea in ideas if idea.key in known for f in known[idea.key].outputs if f.distinct > 1]

    def _inputs(self, features: Sequence[Feature]) -> list[Feature]:
        """What a transformer may read. Anything made from a monotonic column could break its direction."""
        makers = self.journal.makers
        return [
            f
            for f in features
            if not f.direction and not (f.name in makers and self.problem.idea_of(makers[f.name]).recipe.cross_fitted)
        ]

    def _ideas(self, recipe: Transformer, features: Sequence[Feature]) -> Iterable[Idea]:
        return recipe.propose(self._inputs(features), self.problem.task, len(self.problem.scheme.training))

    def _call(self, function: Any, ideas: Sequence[Idea], residuals: Residuals, seconds: float) -> Future:
        makers = self.runner.makers([feature for idea in ideas for feature in idea.inputs])
        return self.runner.call(function, makers, ideas, residuals, seconds=seconds)

    def _result(self, call: Future, ideas: Sequence[Idea]) -> Any:
        """The call's result. If it failed, its transformer is reported and takes no further part."""
        try:
            return call.result()
        except CallFailed as error:
            names = {idea.recipe.name for idea in ideas} & {recipe.name for recipe in self.transformers}
            if names and str(error) != OUT_OF_TIME:
                self.transformers = [recipe for recipe in self.transformers if recipe.name not in names]
                message = f"The transformer {' or '.join(sorted(names))} failed and is left out. {error}"
                self.findings.append(Finding("recipe-failed", (), message))
            return None


def _batches(ideas: list[Idea], most: int) -> list[list[Idea]]:
    count = math.ceil(len(ideas) / most)
    return [ideas[i::count] for i in range(count)]
