"""A classification or regression, from its tables to the experiment's folder."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Self

import polars as pl

from tabpilot.data.schema import Schema
from tabpilot.experiment.keeper import Keeper
from tabpilot.experiment.plan import Plan
from tabpilot.experiment.recipes import Added
from tabpilot.experiment.replay import check_refit, refit_members
from tabpilot.experiment.results import Experiment
from tabpilot.experiment.run import Run
from tabpilot.experiment.study import Study
from tabpilot.findings import Finding
from tabpilot.report.experiment import finish_experiment
from tabpilot.search.pool import Pool
from tabpilot.settings import Settings


@dataclass(frozen=True)
class Job:
    """With a `source`, that experiment's members are fitted again and there is no search."""

    study: Study
    added: Added
    test: pl.DataFrame | None
    source: Experiment | None

    @classmethod
    def of(
        cls,
        tables: dict[str, pl.DataFrame],
        settings: Settings,
        added: Added,
        workers: int,
        resuming: Experiment | None,
        source: Experiment | None,
    ) -> Self:
        if source:
            check_refit(source.settings, settings)
        plan = Plan(**resuming.record["sizes"]) if resuming else None
        return cls(Study.of(tables, settings, plan, added, workers), added, tables.get("test"), source)

    @property
    def findings(self) -> list[Finding]:
        return self.study.findings

    @property
    def schema(self) -> Schema:
        return self.study.data.schema

    def plan(self, workers: int) -> list[str]:
        return self.study.describe(self.study.expected_seconds(workers), workers)

    def execute(self, keeper: Keeper, workers: Pool) -> None:
        study, trust = self.study, bool(self.added.cards)
        keeper.record["sizes"] = asdict(study.plan)
        work = partial(refit_members, self.source) if self.source else Run.search
        verdicts = Run(study, keeper, trust).execute(workers, work)
        if keeper.throwaway:
            return
        audited = [verdict.predictions[study.scheme.audit] for verdict in verdicts]
        self.added.finish(finish_experiment, Experiment(keeper.folder, trust), study, audited, self.test)
