"""`train` and its siblings: each runs an experiment and writes its report."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabpilot.findings import Finding
from tabpilot.search.pool import Pool
from tabpilot.search.workers import Workers
from tabpilot.settings import Settings, make_settings

if TYPE_CHECKING:
    from tabpilot.experiment.results import Experiment

# The heavy imports are made inside `_conduct`, once the workers have been started and while they make theirs.


def train(data: Any, target: Any = None, **settings: Any) -> "Experiment":
    """Engineer features, search for models, blend them and write the model and a report to a new folder.

    `data` is a path or a pandas or polars DataFrame. The keywords are listed in docs/settings.md, and `config` names
    a TOML file of them.
    """
    started = time.time()
    chosen = make_settings(**settings, **({} if target is None else {"target": target}))
    return _conduct(started, chosen, data)


def preview(data: Any, **settings: Any) -> dict[str, Any]:
    """The `plan` and first `findings` that `train` would give on this machine. Nothing is trained or written."""
    from tabpilot.experiment.checks import read_tables
    from tabpilot.experiment.machine import worker_count
    from tabpilot.experiment.recipes import added_recipes
    from tabpilot.experiment.study import Study
    from tabpilot.forecasting.job import Job as Forecast
    from tabpilot.unsupervised.job import Job as Unsupervised

    chosen = make_settings(**settings)
    tables, workers = read_tables(data, chosen, []), worker_count(chosen.n_jobs)
    if chosen.unsupervised:
        job = Unsupervised.of(tables, chosen)
        return {"plan": job.plan(), "findings": job.findings}
    with added_recipes(chosen) as added:
        if chosen.horizon:
            forecast = Forecast.of(tables, chosen, added)
            return {"plan": forecast.plan(workers), "findings": forecast.findings}
        study = Study.of(tables, chosen, added=added, workers=workers)
    return {"plan": study.describe(study.expected_seconds(workers), workers), "findings": study.findings}


def resume(folder: str | Path, *, trust: bool = False, **effort: Any) -> "Experiment":
    """Continue an experiment, or search further. Takes `time_limit`, `accuracy`, `n_jobs`, `cluster` and `quiet`."""
    started = time.time()
    from tabpilot.errors import unknown
    from tabpilot.experiment.results import open_experiment

    earlier, allowed = open_experiment(folder, trust), ("time_limit", "accuracy", "n_jobs", "cluster", "quiet")
    for name in effort.keys() - allowed:
        raise unknown("setting of resume", name, allowed)
    cleared = {"time_limit": None, "accuracy": None} if effort.keys() & allowed[:2] else {}
    return _conduct(started, make_settings(**earlier.record["settings"] | cleared | effort), resuming=earlier)


def refit(folder: str | Path, data: Any, *, trust: bool = False, **settings: Any) -> "Experiment":
    """Train an experiment's chosen features and models on new rows, with no search, as a new experiment."""
    started = time.time()
    from tabpilot.experiment.replay import refit_members
    from tabpilot.experiment.results import open_experiment

    source = open_experiment(folder, trust)
    task = source.model.heads[0].task
    same = {"column_kinds": source.record["column_kinds"], "time_limit": None, "accuracy": None, "out": None}
    if len(source.model.heads) == 1 and not source.model.tags:
        same |= {"task": task.name, "positive_class": getattr(task, "positive_class", None)}
    chosen = make_settings(**source.record["settings"] | same | source.record.get("chosen", {}) | settings)
    return _conduct(started, chosen, data, work=partial(refit_members, source), source=source)


def _start_workers(settings: Settings) -> Pool:
    if settings.cluster:
        from tabpilot.search.cluster import Cluster

        return Cluster(settings.cluster)
    from tabpilot.experiment.machine import worker_count

    return Workers(worker_count(settings.n_jobs))


def _conduct(
    started: float,
    settings: Settings,
    data: Any = None,
    resuming: "Experiment | None" = None,
    work: Callable | None = None,
    source: "Experiment | None" = None,
) -> "Experiment":
    if settings.unsupervised:
        return _conduct_unsupervised(started, settings, data, resuming)
    with _start_workers(settings) as workers, ExitStack() as stack:
        from threadpoolctl import threadpool_limits

        from tabpilot.experiment import folder as files
        from tabpilot.experiment.checks import read_tables
        from tabpilot.experiment.plan import Plan
        from tabpilot.experiment.recipes import added_recipes
        from tabpilot.experiment.results import Experiment
        from tabpilot.experiment.run import Run
        from tabpilot.experiment.study import Study
        from tabpilot.forecasting.job import Job
        from tabpilot.report.experiment import finish_experiment
        from tabpilot.report.progress import terminal_progress

        added = stack.enter_context(added_recipes(settings, resuming or source))
        trust = bool(added.cards)
        if resuming:
            folder, record, tables = resuming.folder, resuming.record, files.load_tables(resuming.folder)
            study: Any = (
                Job.of(tables, settings, added)
                if settings.horizon
                else Study.of(tables, settings, Plan(**record["sizes"]), added)
            )
        else:
            files.check_unused(settings.out)
            noticed: list[Finding] = []
            tables = read_tables(data, settings, noticed)
            study = (
                Job.of(tables, settings, added)
                if settings.horizon
                else Study.of(tables, settings, added=added, workers=workers.count)
            )
            schema = study.schema if settings.horizon else study.data.schema
            study.findings[:0] = noticed
            folder = files.claim(settings)
            added.keep(folder)
            record = {
                "settings": settings.model_dump(mode="json", exclude_defaults=True),
                "data_sha256": files.save_tables(folder, tables),
                "versions": files.versions(),
                "sizes": {} if settings.horizon else asdict(study.plan),
                "column_kinds": settings.column_kinds | {c.name: c.kind for c in schema.columns},
            }
        # Idle BLAS threads spin, which would take a core from the workers.
        with terminal_progress(settings.quiet) as progress, threadpool_limits(1):
            if settings.horizon:
                study.execute(folder, record, started, progress, workers)
                progress.findings((experiment := Experiment(folder, trust)).findings)
                return experiment
            verdicts = Run(study, folder, record, started, progress, trust).execute(workers, work or Run.search)
            audited = [verdict.predictions[study.scheme.audit] for verdict in verdicts]
            experiment = Experiment(folder, trust)
            added.finish(finish_experiment, experiment, study, audited, tables.get("test"))
            progress.findings(experiment.findings)
    return experiment


def _conduct_unsupervised(started: float, settings: Settings, data: Any, resuming: "Experiment | None") -> "Experiment":
    from threadpoolctl import threadpool_limits

    from tabpilot.experiment import folder as files
    from tabpilot.experiment.checks import read_tables
    from tabpilot.experiment.results import Experiment
    from tabpilot.report.progress import terminal_progress
    from tabpilot.unsupervised.job import Job

    if resuming:
        folder, record = resuming.folder, resuming.record
        job = Job.of(files.load_tables(folder), settings)
    else:
        files.check_unused(settings.out)
        noticed: list[Finding] = []
        tables = read_tables(data, settings, noticed)
        job = Job.of(tables, settings)
        job.findings[:0] = noticed
        folder = files.claim(settings)
        record = {
            "settings": settings.model_dump(mode="json", exclude_defaults=True),
            "data_sha256": files.save_tables(folder, tables),
            "versions": files.versions(),
            "column_kinds": settings.column_kinds | {c.name: c.kind for c in job.schema.columns},
        }
    with terminal_progress(settings.quiet) as progress, threadpool_limits(1):
        job.execute(folder, record, started, progress)
    return Experiment(folder)
