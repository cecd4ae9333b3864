"""An experiment's folder: claiming it, and the record and tables kept in it."""

import hashlib
import itertools
import json
import platform
import re
from datetime import datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import polars as pl

from tabpilot import __version__
from tabpilot.archive import FORMAT
from tabpilot.errors import TabpilotError, listed
from tabpilot.files import replacing
from tabpilot.settings import Settings

RECORD, REPORT, HOLDOUT = "experiment.json", "report.html", "holdout.parquet"
_LIBRARIES = (
    "numpy",
    "polars",
    "numba",
    "lightgbm",
    "scikit-learn",
    "scipy",
    "optuna",
    "xgboost",
    "xgboost-cpu",
    "catboost",
)


def check_unused(out: Path | None) -> None:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise TabpilotError(
            f"{out} already exists and is not empty, and an experiment is never overwritten. "
            "Choose another folder, or use resume to continue the one there."
        )


def claim(settings: Settings) -> Path:
    """Make the folder. Creating `data` in it either succeeds or fails, so two runs cannot take the same one."""
    check_unused(settings.out)
    stem = re.sub(r"[^\w-]+", "_", [*settings.target, str(settings.task)][0])[:40] + f"-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        folder = settings.out or Path("tabpilot-runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            (folder / "data").mkdir(parents=True)
            return folder.resolve()
        except OSError as error:
            if settings.out or not (folder / "data").exists():
                raise TabpilotError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    raise AssertionError


def save_tables(folder: Path, tables: dict[str, pl.DataFrame]) -> str:
    """Keep the tables, so that the run can be resumed, and give the SHA-256 of the training table's file."""
    for role, table in tables.items():
        with replacing(folder / "data" / f"{role}.parquet") as scratch:
            table.write_parquet(scratch, compression="lz4", statistics=False, row_group_size=250_000)
    with (folder / "data" / "training.parquet").open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_tables(folder: Path) -> dict[str, pl.DataFrame]:
    tables = {path.stem: pl.read_parquet(path, glob=False) for path in (folder / "data").glob("[a-z]*.parquet")}
    if "training" not in tables:
        raise TabpilotError(f"{folder} no longer holds data/training.parquet, which this needs.")
    return tables


def versions() -> dict[str, str]:
    found = {"tabpilot": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found


def write_record(folder: Path, record: dict[str, Any]) -> None:
    with replacing(folder / RECORD) as scratch:
        scratch.write_text(json.dumps(record | {"format": FORMAT}, indent=1, ensure_ascii=False), encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        newer, named = record["format"] > FORMAT, {*record["settings"], *record.get("chosen", ())}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise TabpilotError(f"{folder} is not an experiment's folder: {RECORD} cannot be read there.") from error
    if newer:
        raise TabpilotError(f"{folder} has format {record['format']}, and this tabpilot reads up to format {FORMAT}.")
    # Settings that run code, read other files or reach other machines are never stored.
    if foreign := named - {name for name, field in Settings.model_fields.items() if not field.exclude}:
        raise TabpilotError(f"{folder / RECORD} has been altered: tabpilot does not store {listed(sorted(foreign))}.")
    return record
