"""What a folder needs so that a model can run where tabpilot is not installed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory

from tabpilot.errors import TabpilotError

PACKAGE = Path(__file__).parents[1]


def requirements(model_file: Path, *modules: str) -> list[str]:
    """The libraries that a new process imports to score with this model, at the versions that are installed.

    That leaves out the training libraries, and takes in whatever a custom recipe uses. tabpilot is never listed: it
    is not on PyPI, where anyone could take its name.
    """
    paths = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path)])
    command = [sys.executable, "-P", "-m", "tabpilot.export.rehearsal", str(model_file), *modules]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths})
    if done.returncode:
        raise TabpilotError(f"The model does not run in a new process: {done.stderr.strip().rpartition(os.linesep)[2]}")
    homes, imported = packages_distributions(), done.stdout.splitlines()[-1].split()
    names = {name for module in imported for name in homes.get(module, ())} - {"tabpilot"}
    return sorted(f"{name}=={version(name).partition('+')[0]}" for name in names)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Give a path at which to make the folder, and move it into place only if that succeeds."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise TabpilotError(f"{folder} is not empty. Name a new folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        # A folder that is there may be a mounted volume, into which nothing can be moved from outside.
        with TemporaryDirectory(dir=folder if folder.exists() else folder.parent, prefix=".") as scratch:
            yield Path(scratch) / "export"
            folder.mkdir(exist_ok=True)
            for part in list((Path(scratch) / "export").iterdir()):
                part.rename(folder / part.name)
    except OSError as error:
        raise TabpilotError(f"Cannot write {folder}: {error.strerror or error}.") from error
