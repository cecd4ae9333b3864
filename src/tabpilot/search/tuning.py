"""Optuna's suggestions for a learner's options."""

from functools import cached_property
from typing import Any

from tabpilot.recipes.contracts import Brief, Learner, Proposal
from tabpilot.search.trials import Trial


class Tuner:
    """One study for one learner. A `blind` tuner ignores results, for when they come from audited rows."""

    def __init__(self, learner: Learner, seed: int, blind: bool) -> None:
        self.learner, self.seed, self.blind = learner, seed, blind
        self._asked: dict[str, Any] = {}

    @cached_property
    def _study(self) -> Any:
        import optuna

        samplers = optuna.samplers
        sampler = (
            samplers.RandomSampler(self.seed) if self.blind else samplers.TPESampler(seed=self.seed, n_startup_trials=3)
        )
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            return optuna.create_study(sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)

    def ask(self, brief: Brief) -> Proposal | None:
        draw = self._study.ask()
        proposal = self.learner.suggest(draw, brief)
        if proposal:
            self._asked[repr(proposal.recipe.options)] = draw
        return proposal

    def tell(self, trial: Trial, error: float) -> None:
        draw = self._asked.pop(repr(trial.candidate.options), None)
        if draw and error == error:
            self._study.tell(draw, error)
