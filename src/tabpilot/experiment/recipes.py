"""The custom recipes of one run: loading them, keeping them in its folder, and saying what each contributed."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabpilot.archive import Stored, read_archive, write_archive
from tabpilot.data.infer import typed_table
from tabpilot.errors import TabpilotError, counted
from tabpilot.experiment import machine
from tabpilot.experiment.checks import read_weights
from tabpilot.experiment.contributions import add_contributions
from tabpilot.experiment.dataset import Dataset
from tabpilot.experiment.folder import read_record, write_record
from tabpilot.findings import Finding
from tabpilot.recipes.adapters import adapt
from tabpilot.recipes.cards import Card
from tabpilot.recipes.limits import Leash
from tabpilot.recipes.registry import Registry, match
from tabpilot.recipes.scorers import Formula, custom_metric
from tabpilot.scoring.model import MODEL_FILE
from tabpilot.scoring.steps.custom import RecipeError
from tabpilot.search.pool import CallFailed
from tabpilot.search.workers import Workers
from tabpilot.settings import Settings

if TYPE_CHECKING:
    from tabpilot.experiment.results import Experiment
    from tabpilot.experiment.study import Study

RECIPES = "recipes.tabpilot"
PATIENCE = 120.0
"""The seconds that loading a recipe, or one call of a scorer, may take."""


@dataclass(frozen=True, eq=False)
class Cards(Stored):
    cards: tuple[Card, ...]


def call_aside(aside: Workers, name: str, function: Callable, *args: Any, seconds: float = PATIENCE) -> Any:
    """Run a recipe's code where it cannot hang or crash this process."""
    try:
        return aside.submit(function, *args, timeout=seconds).result()
    except CallFailed as error:
        first, *traceback = str(error).splitlines()
        raise RecipeError(first if traceback else f"The recipe {name} stopped. {first}") from None


def leash_for(settings: Settings) -> Leash:
    seconds = max(5, settings.time_limit / 4) if settings.time_limit else math.inf
    return Leash(seconds, 0.6 * machine.memory() / machine.worker_count(settings.n_jobs))


@dataclass
class Added:
    """`aside` is a worker for the recipes' code that is not part of a trial. With no cards, nothing here has effect."""

    cards: Sequence[Card] = ()
    scorer: Card | None = None
    aside: Workers | None = None
    findings: list[Finding] = field(default_factory=list)

    def register(self, registry: Registry, settings: Settings) -> Registry:
        for card in self.cards:
            if card.kind in ("transformer", "model"):
                asked = any(match(name, _by_name([card])) for name in settings.transformers or ())
                registry.add(adapt(card, leash_for(settings), asked))
        return registry

    def for_labelling(self, settings: Settings) -> Settings:
        """Without a custom metric, which needs the labelled rows first. One that only regresses settles the task."""
        if not self.scorer:
            return settings
        task = settings.task or ("regression" if self.scorer.tasks == ("regression",) else None)
        return settings.model_copy(update={"metric": None, "task": task})

    def with_metric(self, data: Dataset, tables: dict[str, pl.DataFrame], settings: Settings) -> Dataset:
        if not (self.scorer and self.aside):
            return data
        table = None
        if self.scorer.reads_rows:
            places = zip(("training", "validation"), np.split(data.positions, [data.training]), strict=True)
            table = pl.concat([tables[role][rows] for role, rows in places if len(rows)], how="diagonal_relaxed")
        formulas = [self._formula(target.task, data.weight, table, settings) for target in data.targets]
        targets = [replace(t, metric=custom_metric(f, t.y)) for t, f in zip(data.targets, formulas, strict=True)]
        if self.scorer.greater_is_better is None:
            way = "higher" if targets[0].metric.greater_is_better else "lower"
            message = (
                f"{self.scorer.name} declares no direction. Good predictions score {way}, so {way} is taken as better."
            )
            self.findings.append(Finding("metric-direction", (), message, "note"))
        return replace(data, targets=targets)

    def keep(self, folder: Path) -> None:
        if self.cards:
            write_archive(folder / RECIPES, Cards(tuple(self.cards)))

    def finish(self, report: Callable, experiment: "Experiment", study: "Study", audited: Any, test: Any) -> None:
        """Add what each recipe did to the record, and call `report`: in a worker, if that runs a custom step."""
        if not self.aside:
            return report(experiment, study, audited, test)
        record, findings = experiment.record, [*self.findings, *_metric_failures(study)]
        findings += add_contributions(experiment, study, self.cards)
        record["findings"] += [asdict(finding) for finding in findings]
        write_record(experiment.folder, record)
        if not (used := [entry["name"] for entry in record["recipes"] if entry["used"]]):
            return _report(self, report, experiment, study, audited, test)
        try:
            arguments = replace(self, aside=None), report, experiment, study, audited, test
            call_aside(self.aside, " or ".join(used), _report, *arguments, seconds=PATIENCE + 2 * record["seconds"])
            experiment.record = read_record(experiment.folder)
        except RecipeError as error:
            message = f"The model is saved, but it failed on the test or sample rows, so there is no report. {error}"
            record["findings"].append(asdict(Finding("recipe-failed", (), message)))
            record |= {"model_bytes": (experiment.folder / MODEL_FILE).stat().st_size, "row_microseconds": math.nan}
            write_record(experiment.folder, record)
        return None

    def _formula(self, task: Any, weight: np.ndarray, table: pl.DataFrame | None, settings: Settings) -> Formula:
        assert self.scorer
        rows = None
        if table is not None and self.scorer.reads_rows:
            rows = typed_table(table.drop(settings.target), [], strays=False)
        seconds = min(PATIENCE, 2 * leash_for(settings).seconds)
        call = partial(call_aside, self.aside, self.scorer.name, seconds=seconds) if self.aside else None
        return Formula(self.scorer, task, weight, bool(settings.weight_column), rows, call)


@contextmanager
def added_recipes(settings: Settings, earlier: "Experiment | None" = None) -> Iterator[Added]:
    """Those that the settings name, and those kept by an `earlier` experiment."""
    stored = earlier is not None and (earlier.folder / RECIPES).exists()
    if settings.unsupervised or not (stored or settings.recipes or callable(settings.metric)):
        yield Added()
        return
    cards = list(read_archive(earlier.folder / RECIPES, Cards, earlier.trust).cards) if earlier and stored else []
    with Workers(1) as aside:
        from tabpilot.recipes.loading import object_card

        cards = _named_apart([*cards, *_load(aside, settings)])
        if callable(settings.metric):
            scorer: Card | None = replace(object_card(settings.metric, "scorer"), aliases=("custom",))
            cards += filter(None, [scorer])
        else:
            scorer = match(str(settings.metric), _by_name([card for card in cards if card.kind == "scorer"]))
        if all(card.kind == "data" for card in cards):
            raise TabpilotError(f"{cards[0].name} is a data recipe. It makes tables, so give it to wrangle.")
        yield Added(cards, scorer, aside)


def _load(aside: Workers, settings: Settings) -> Iterator[Card]:
    from tabpilot.recipes.loading import origin_name, origins, read_cards

    leash = leash_for(settings)
    for origin in origins(settings.recipes):
        for card in call_aside(aside, origin_name(origin), read_cards, origin):
            with suppress(RecipeError):  # It will fail again in the search, which reports it and goes on.
                card = call_aside(aside, card.name, _probed, card, replace(leash, seconds=min(leash.seconds / 2, 30)))
            yield card


def _probed(card: Card, leash: Leash) -> Card:
    from tabpilot.recipes.probing import probed

    card.code.load()
    with leash.held():
        return probed(card)


def _report(added: Added, report: Callable, experiment: "Experiment", study: "Study", audited: Any, test: Any) -> None:
    report(experiment, study, audited, test)
    if added.scorer and test is not None and len(study.data.targets) == 1:
        target, weight = study.data.targets[0], read_weights(test, study.settings.weight_column)
        y, usable = target.task.encode(test[target.task.target])
        rows = np.flatnonzero(usable & (weight > 0))
        formula = added._formula(target.task, weight, test, study.settings).on(rows)
        value = formula(y[rows], experiment.model.score_table(test)[0][0][rows], weight[rows])
        experiment.record["test_metrics"][target.metric.name] = value if math.isfinite(value) else None
        write_record(experiment.folder, experiment.record)


def _metric_failures(study: "Study") -> list[Finding]:
    formulas = [target.metric.formula for target in study.data.targets]
    failures = [failure for formula in formulas if isinstance(formula, Formula) for failure in formula.failures]
    if not failures:
        return []
    message = f"The metric failed {counted(len(failures), 'time')}, and those scores are left undefined. {failures[0]}"
    return [Finding("metric-failed", (), message)]


def _by_name(cards: Sequence[Card]) -> dict[str, Card]:
    return {name: card for card in cards for name in (*card.aliases, card.name)}


def _named_apart(cards: Sequence[Card]) -> list[Card]:
    """Two objects of one class become Ridge and Ridge_2."""
    names = [card.name for card in cards]
    repeats = [names[:place].count(name) for place, name in enumerate(names)]
    return [replace(card, name=f"{card.name}_{n + 1}") if n else card for card, n in zip(cards, repeats, strict=True)]
