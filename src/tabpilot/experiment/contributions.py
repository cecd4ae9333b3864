"""What each custom recipe did in a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tabpilot.errors import listed
from tabpilot.findings import Finding
from tabpilot.recipes.cards import Card
from tabpilot.search.journal import Journal
from tabpilot.search.problem import ancestry

if TYPE_CHECKING:
    from tabpilot.experiment.results import Experiment
    from tabpilot.experiment.study import Study


def add_contributions(experiment: "Experiment", study: "Study", cards: Sequence[Card]) -> list[Finding]:
    """Give the record its `recipes`, and each leaderboard entry the custom recipes behind it."""
    record, journal = experiment.record, Journal(experiment.folder, trust=True)
    behind = {
        trial.name: {
            trial.candidate.recipe,
            *(d.recipe for d in ancestry(journal.makers, trial.candidate.features).values()),
        }
        for trial in journal.trials
    }
    for entry in record["leaderboard"]:
        entry["custom_recipes"] = ", ".join(card.name for card in cards if card.name in behind[entry["name"]])
    record["recipes"] = []
    for card in cards:
        if card.kind in ("transformer", "model"):
            used, outcome = _model(card, record) if card.kind == "model" else _transformer(card, record, journal)
            outcome = outcome or _idle(card, study, record)
            record["recipes"].append({"name": card.name, "kind": card.kind, "used": used, "outcome": outcome})
    return [
        Finding("custom-recipe", (), f"The {entry['kind']} {entry['name']} {entry['outcome']}.", "note")
        for entry in record["recipes"]
    ]


def _model(card: Card, record: dict[str, Any]) -> tuple[bool, str | None]:
    entries = [entry for entry in record["leaderboard"] if entry["recipe"] == card.name]
    if weight := sum(entry["weight"] for entry in entries) / len({e["target"] for e in record["leaderboard"]}):
        return True, f"has {weight:.0%} of the weight in the blend"
    if finished := [entry["name"] for entry in entries if not entry["failure"]]:
        return False, f"was tried as {listed(finished, 3)}, and earned no weight in the blend"
    return False, f"did not finish a trial. {entries[0]['failure'].rstrip('.')}" if entries else None


def _transformer(card: Card, record: dict[str, Any], journal: Journal) -> tuple[bool, str | None]:
    if used := [feature["name"] for feature in record["features"] if feature["recipe"] == card.name]:
        entries = record["leaderboard"]
        fed = {e["target"]: None for e in entries if e["weight"] and card.name in e["custom_recipes"].split(", ")}
        several = len({entry["target"] for entry in entries}) > 1
        return True, f"gives the model {listed(used, 4)}" + (f", for {listed(fed)}" if several else "")
    if made := [name for name, derived in journal.makers.items() if derived.recipe == card.name]:
        return False, f"made {listed(made, 4)}, which the final model does not use"
    return False, None


def _idle(card: Card, study: "Study", record: dict[str, Any]) -> str:
    """Why a recipe left no trace in the journal."""
    recipes: list[Any] = [*study.learners, *study.transformers]
    if card.name not in [recipe.name for recipe in recipes]:
        return "was left out by the models, transformers or monotonic setting"
    if not any(problem.task.name in card.tasks for problem in study.problems):
        return f"was not tried, since it is only for {' and '.join(card.tasks)}"
    if not next(card.inputs.groups([f for f in study.columns[0] if f.sources == (f.name,)]), None):
        return f"was not tried, since it needs {card.inputs}, and the model's inputs do not include that"
    if any(found["code"] == "recipe-failed" and card.name in found["message"] for found in record["findings"]):
        return "failed, and was left out"
    if card.kind == "model" or all(entry["failure"] or not entry["features"] for entry in record["leaderboard"]):
        return "was not tried, since the run ended first"
    return "was rejected by the screen: it told the model nothing new. Name it in transformers to use it anyway"
