"""`train` and its siblings: each runs an experiment and writes its report."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tabpilot.errors import unknown
from tabpilot.findings import Finding, explaining_errors
from tabpilot.search.memory import release_freed
from tabpilot.search.pool import Pool
from tabpilot.search.workers import Workers
from tabpilot.settings import Settings, make_settings

if TYPE_CHECKING:
    import polars as pl

    from tabpilot.data.schema import Schema
    from tabpilot.experiment.keeper import Keeper
    from tabpilot.experiment.recipes import Added
    from tabpilot.experiment.results import Experiment

# The heavy imports are made inside `_conduct`, once the workers have been started and while they make theirs.


class Job(Protocol):
    """One kind of run, checked and ready. Every kind writes the same sort of folder."""

    @property
    def findings(self) -> list[Finding]: ...
    @property
    def schema(self) -> "Schema": ...
    def plan(self, workers: int) -> list[str]: ...
    def execute(self, keeper: "Keeper", workers: Pool) -> None: ...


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
    from tabpilot.experiment.machine import worker_count
    from tabpilot.experiment.recipes import added_recipes
    from tabpilot.experiment.tables import read_tables

    chosen = make_settings(**settings)
    noticed, workers = list[Finding](), worker_count(chosen.n_jobs)
    with added_recipes(chosen) as added, explaining_errors(noticed):
        job = _job(read_tables(data, chosen, noticed), chosen, added, workers)
        return {"plan": job.plan(workers), "findings": job.findings}


def resume(folder: str | Path, *, trust: bool = False, **effort: Any) -> "Experiment":
    """Continue an experiment, or search further. Takes `time_limit`, `accuracy`, `n_jobs`, `cluster` and `quiet`."""
    started = time.time()
    from tabpilot.experiment.results import open_experiment

    earlier, allowed = open_experiment(folder, trust), ("time_limit", "accuracy", "n_jobs", "cluster", "quiet")
    for name in effort.keys() - allowed:
        raise unknown("setting of resume", name, allowed)
    cleared = {"time_limit": None, "accuracy": None} if effort.keys() & allowed[:2] else {}
    return _conduct(started, make_settings(**earlier.record["settings"] | cleared | effort), resuming=earlier)


def refit(folder: str | Path, data: Any, *, trust: bool = False, **settings: Any) -> "Experiment":
    """Train an experiment's chosen features and models on new rows, with no search, as a new experiment."""
    started = time.time()
    from tabpilot.experiment.results import open_experiment

    source = open_experiment(folder, trust)
    task = source.model.heads[0].task
    same = {"column_kinds": source.record["column_kinds"], "time_limit": None, "accuracy": None, "out": None}
    if source.model.tags:
        same |= {"task": "multilabel"}
    elif len(source.model.heads) == 1:
        same |= {"task": task.name, "positive_class": getattr(task, "positive_class", None)}
    chosen = make_settings(**source.record["settings"] | same | source.record.get("chosen", {}) | settings)
    return _conduct(started, chosen, data, source=source)


def _start_workers(settings: Settings) -> Pool:
    if settings.unsupervised:
        return Workers(0)
    if settings.cluster:
        from tabpilot.search.cluster import Cluster

        return Cluster(settings.cluster)
    from tabpilot.experiment.machine import worker_count

    return Workers(worker_count(settings.n_jobs))


def _job(
    tables: "dict[str, pl.DataFrame]",
    settings: Settings,
    added: "Added",
    workers: int,
    resuming: "Experiment | None" = None,
    source: "Experiment | None" = None,
) -> Job:
    """Raises for every mistake that can be known in advance."""
    if settings.unsupervised:
        from tabpilot.unsupervised.job import Job as Unsupervised

        return Unsupervised.of(tables, settings)
    if settings.horizon:
        from tabpilot.forecasting.job import Job as Forecast

        return Forecast.of(tables, settings, added)
    from tabpilot.tabular import Job as Tabular

    return Tabular.of(tables, settings, added, workers, resuming, source)


def _conduct(
    started: float,
    settings: Settings,
    data: Any = None,
    resuming: "Experiment | None" = None,
    source: "Experiment | None" = None,
) -> "Experiment":
    with _start_workers(settings) as workers, ExitStack() as stack:
        from threadpoolctl import threadpool_limits

        from tabpilot.experiment import folder as files
        from tabpilot.experiment.keeper import Keeper
        from tabpilot.experiment.recipes import added_recipes
        from tabpilot.experiment.results import Experiment
        from tabpilot.experiment.tables import read_tables
        from tabpilot.report.progress import terminal_progress

        added = stack.enter_context(added_recipes(settings, resuming or source))
        if resuming:
            folder, record = resuming.folder, resuming.record
            job = _job(files.load_tables(folder), settings, added, workers.count, resuming)
        else:
            files.check_unused(settings.out)
            noticed: list[Finding] = []
            with explaining_errors(noticed):
                tables = read_tables(data, settings, noticed, max(workers.count, 1))
                job = _job(tables, settings, added, workers.count, source=source)
            job.findings[:0] = noticed
            folder = files.claim(settings)
            added.keep(folder)
            record = {
                "settings": settings.model_dump(mode="json", exclude_defaults=True),
                "data_sha256": files.save_tables(folder, tables),
                "versions": files.versions(),
                "column_kinds": settings.column_kinds | {c.name: c.kind for c in job.schema.columns},
            }
            del tables  # The job keeps what it needs, which may be a small sample.
        release_freed()
        # Idle BLAS threads spin, which would take a core from the workers.
        with terminal_progress(settings.quiet) as progress, threadpool_limits(1):
            job.execute(Keeper(folder, record, started, progress), workers)
            experiment = Experiment(folder, trust=bool(added.cards))
            progress.findings(experiment.findings)
    return experiment
