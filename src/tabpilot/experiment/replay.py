"""Using an experiment's journal again: one entry as a model, or the chosen pipeline on new rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.experiment import folder as files
from tabpilot.experiment.assemble import build_model, judge
from tabpilot.experiment.limits import blend_limits
from tabpilot.experiment.plan import Plan
from tabpilot.experiment.recipes import Added
from tabpilot.experiment.run import Run
from tabpilot.experiment.study import Study
from tabpilot.recipes.contracts import Feature, Idea
from tabpilot.scoring.model import Model
from tabpilot.search.engineering import Engineer
from tabpilot.search.journal import Journal
from tabpilot.search.problem import Problem, ancestry
from tabpilot.search.runner import Runner
from tabpilot.search.trials import Candidate
from tabpilot.settings import Settings

if TYPE_CHECKING:
    from tabpilot.experiment.results import Experiment

_SEARCH_SETTINGS = ("models", "transformers", "monotonic", "interpretability", "max_latency_ms", "max_size_mb")


def entry_model(experiment: "Experiment", entry: str | int, added: Added) -> Model:
    if experiment.settings.unsupervised:
        raise TabpilotError("A run without a target keeps one model. For another, train with models or n_clusters set.")
    if experiment.settings.horizon:
        raise TabpilotError("A forecast keeps only its blend. For one kind of member alone, train with models set.")
    journal = Journal(experiment.folder, experiment.trust)
    trial = next((trial for trial in journal.trials if str(entry) in (trial.name, str(trial.number))), None)
    if trial is None:
        raise unknown("leaderboard entry", entry, [trial.name for trial in journal.trials])
    if trial.failure:
        raise TabpilotError(f"The entry {trial.name!r} failed, so it has no model. {trial.failure.splitlines()[0]}")
    study = Study.of(
        files.load_tables(experiment.folder), experiment.settings, Plan(**experiment.record["sizes"]), added
    )
    index = [problem.task.target for problem in study.problems].index(trial.target)
    metric, limits = study.data.targets[index].metric, blend_limits(study.data, journal, study.settings)
    verdict = judge(study.problems[index], metric, study.settings, journal, limits, {trial: 1.0})
    types = {name: dtype for name, dtype in study.data.label_types.items() if name == trial.target}
    return build_model(replace(study.data, tags=None, label_types=types), journal, [verdict], study.settings)


def refit_members(source: "Experiment", run: Run, index: int, runner: Runner) -> None:
    """Fit the source's features and members on this run's rows, and keep its weights. A new tag gets a search."""
    old, target = Journal(source.folder, source.trust), runner.problem.task.target
    weights = {entry["name"]: entry["weight"] for entry in source.record["leaderboard"] if entry["weight"]}
    members = [trial for trial in old.finished(target) if trial.name in weights]
    wanted = [feature for trial in members for feature in trial.candidate.features]
    renewed: dict[str, Feature] = {feature.name: feature for feature in runner.problem.features}
    needed = {source for feature in wanted for source in feature.sources}
    if not members:
        run.search(index, runner)
        return
    if absent := sorted(needed - renewed.keys()):
        raise TabpilotError(f"The new rows lack what the model uses: {listed(absent)}.")

    run.findings += [finding for finding in source.findings if finding.code == "leak" and finding not in run.findings]
    engineer = Engineer(runner, run.study.transformers, run.findings)
    for derived in dict.fromkeys(ancestry(old.makers, wanted).values()):
        if all(feature.name in renewed for feature in derived.inputs):
            recipe = runner.problem.registry.transformers[derived.recipe].with_options(derived.options)
            idea = Idea(recipe, tuple(renewed[f.name] for f in derived.inputs))
            renewed |= {f.name: f for f in (engineer.text.make(idea) if recipe.reads_text else engineer.make([idea]))}

    growth = len(runner.problem.scheme.training) / source.record["rows"]
    candidates = [
        replace(
            trial.candidate,
            features=tuple(
                replace(renewed[f.name], direction=f.direction) for f in trial.candidate.features if f.name in renewed
            ),
            seconds=trial.candidate.seconds * growth,
            rows=_most_rows(runner.problem, trial.candidate),
            repeat=0,
        )
        for trial in members
    ]
    fitted = {
        new: weights[trial.name] for trial, new in zip(members, runner.run(candidates), strict=True) if not new.failure
    }
    if len(fitted) < len(members):  # Corrections suit only the whole blend.
        fitted = {trial: weight for trial, weight in fitted.items() if weight > 0}
    if fitted:
        run.fixed[target] = {trial: weight / sum(fitted.values()) for trial, weight in fitted.items()}


def _most_rows(problem: Problem, candidate: Candidate) -> int | None:
    most = problem.registry.learners[candidate.recipe].with_options(candidate.options).most_rows(candidate.features)
    return int(most) if most < max(len(split.train) for split in problem.scheme.repeats[0]) else None


def check_refit(source: Settings, settings: Settings) -> None:
    for name in _SEARCH_SETTINGS:
        if getattr(settings, name) != getattr(source, name):
            raise TabpilotError(f"A refit keeps the chosen features and models, so {name} cannot change. Use train.")
