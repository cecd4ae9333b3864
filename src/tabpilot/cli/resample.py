"""tabpilot split, resample and diagnose."""

from pathlib import Path
from typing import Any

import tabpilot as tp
from tabpilot.cli.flags import OUTPUT, add_flags, add_model
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_data
from tabpilot.cli.results import show
from tabpilot.errors import counted

_SPLITTING = ("target", "group-column", "time-column", "seed")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "split", split)
    add_data(parser, "the table to divide")
    parser.add_argument("--out", metavar="FOLDER", type=Path, required=True, help="where to write the parts")
    parser.add_argument(
        "--shares", metavar="N", type=float, nargs="+", default=[70, 15, 15], help="by default 70 15 15"
    )
    parser.add_argument(
        "--format",
        choices=["parquet", "csv", "xlsx"],
        default="parquet",
        help="by default parquet, which loses nothing",
    )
    add_flags(parser, *_SPLITTING)

    resampling, diagnosing = add_command(commands, "resample", resample), add_command(commands, "diagnose", diagnose)
    for parser in (resampling, diagnosing):
        add_model(parser, "an experiment's folder or a pickled estimator", "estimator")
        add_data(parser, "the rows to train and score on", "rows")
        add_flags(parser, *_SPLITTING, "weight-column", *OUTPUT)
    resampling.add_argument("--method", help="kfold, holdout, time, bootstrap or .632+")
    resampling.add_argument("--folds", metavar="K", type=int, default=5, help="folds or windows; a holdout is 1/K")
    resampling.add_argument("--repeats", metavar="N", type=int, help="by default 1, 15 holdouts or 30 bootstraps")
    add_flags(resampling, "metric")


def split(data: "tp.Source", out: Path, format: str, **options: Any) -> None:
    """Divide a table into training, validation and test files."""
    from tabpilot.data.outputs import write_table

    parts = tp.split(data, **options)
    names = {2: ["train", "test"], 3: ["train", "validation", "test"]}.get(len(parts))
    paths = [out / f"{name}.{format}" for name in names or [f"part{k + 1}" for k in range(len(parts))]]
    for path in filter(Path.exists, paths):
        raise tp.TabpilotError(f"{path} already exists. Choose another folder.")
    for part, path in zip(parts, paths, strict=True):
        write_table(part, path)
        print(f"{path}: {counted(len(part), 'row')}")


def resample(as_json: bool, report: Path | None, **options: Any) -> None:
    """Estimate a score on new rows by training on many splits."""
    result = tp.resample(**options)
    show(result, as_json, report, result.splits)


def diagnose(as_json: bool, report: Path | None, **options: Any) -> None:
    """Say whether a model under-fits or over-fits, and whether more rows would help."""
    result = tp.diagnose(**options)
    verdicts = "\n".join(result.verdicts.values())
    show(result, as_json, report, verdicts, result.by_rows, result.by_iterations, result.slices)
