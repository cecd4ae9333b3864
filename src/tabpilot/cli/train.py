"""tabpilot train, resume, refit and save."""

from typing import TYPE_CHECKING, Any

import tabpilot as tp
from tabpilot.cli.flags import add_model
from tabpilot.cli.parsing import add_command, add_settings
from tabpilot.cli.reading import add_reading

if TYPE_CHECKING:
    from tabpilot.experiment.results import Experiment


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("data", metavar="DATA", help="the table to learn from")
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings. Flags overrule it.")
    add_settings(parser)

    parser = add_command(commands, "resume", resume)
    _add_folder(parser)
    add_settings(parser, ["time_limit", "accuracy", "n_jobs", "cluster", "quiet"])

    parser = add_command(commands, "refit", refit)
    _add_folder(parser)
    parser.add_argument("data", metavar="DATA", help="the new rows")
    add_settings(parser, ["validation", "test", "n_jobs", "cluster", "out", "quiet"])
    add_reading(parser)

    parser = add_command(commands, "save", save)
    _add_folder(parser)
    parser.add_argument("entry", metavar="ENTRY", help="the entry's number or name")
    parser.add_argument("--out", metavar="FILE", required=True, help="the model file to write")


def _add_folder(parser: Any) -> None:
    add_model(parser, "the experiment's folder", "folder", metavar="FOLDER")


def train(data: str, **settings: Any) -> None:
    """Train a model, and write it and a report to a new folder."""
    show(tp.train(data, **settings))


def resume(folder: str, **effort: Any) -> None:
    """Continue an experiment that was stopped, or give it more time."""
    show(tp.resume(folder, **effort))


def refit(folder: str, data: str, **settings: Any) -> None:
    """Train an experiment's chosen features and models on new rows, with no search."""
    show(tp.refit(folder, data, **settings))


def save(folder: str, entry: str, out: str, trust: bool) -> None:
    """Save one entry of an experiment's leaderboard as a model."""
    model = tp.open_experiment(folder, trust).model_for(entry)
    model.save(out)
    print(f"Score: {model.heads[0].score}\nModel: {out}")


def show(experiment: "Experiment") -> None:
    from tabpilot.scoring.model import MODEL_FILE

    record = experiment.record
    for target, score in experiment.scores.items():
        print(f"Score for {target}: {score}")
    for finding in experiment.findings:
        if finding.code in ("leak", "baseline-only", "no-better-than-baseline"):
            print(f"  {finding}")
    for cluster in record.get("clusters", ()):
        print(f"Cluster {cluster['cluster']} ({cluster['share']:.0%} of rows): {cluster['description']}")
    if tested := experiment.test_metrics:
        for name in dict.fromkeys(score.metric for score in experiment.scores.values()):
            print(f"Test table: {name} {'undefined' if tested.get(name) is None else format(tested[name], '.5g')}")
    size, speed = record["model_bytes"] / 1e6, record["row_microseconds"]
    print(f"Model: {experiment.folder / MODEL_FILE} ({size:.2f} MB; {speed:,.0f} µs for one row)")
    print(f"Report: {experiment.report}")
