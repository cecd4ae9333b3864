"""The workspace as a whole."""

import shutil
import time
from pathlib import Path

from tabpilot.errors import TabpilotError
from tabpilot.workspace.aside import PATIENCE, Aside
from tabpilot.workspace.database import Table, migrate
from tabpilot.workspace.datasets import Datasets
from tabpilot.workspace.evaluations import Evaluations
from tabpilot.workspace.experiments import Experiments
from tabpilot.workspace.queue import Queue
from tabpilot.workspace.recipes import Recipes

DATABASE = "workspace.sqlite"


class Workspace:
    """Every file in `folder` is named by a number from the database, never by what a user typed."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        database = self.folder / DATABASE
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not database.exists() and any(not path.name.startswith(".") for path in self.folder.iterdir()):
                raise TabpilotError(f"{self.folder} holds other files and is not a workspace. Choose a new folder.")
            migrate(database)
            for part in ("datasets", "recipes", "experiments", "evaluations", "scratch"):
                (self.folder / part).mkdir(exist_ok=True)
        except OSError as error:
            raise TabpilotError(f"Cannot use {self.folder} as a workspace: {error.strerror}.") from error
        self.scratch, self.aside = self.folder / "scratch", Aside()
        self.datasets = Datasets(Table(database, "datasets", "data set"), self)
        self.recipes = Recipes(Table(database, "recipes", "recipe"), self)
        self.experiments = Experiments(Table(database, "experiments", "experiment"), self)
        self.evaluations = Evaluations(Table(database, "evaluations", "evaluation"), self)
        self.queue = Queue(self)

    def sweep(self) -> None:
        """Remove what a killed server was uploading or writing. Anything recent may be another server's."""
        for path in self.scratch.iterdir():
            if time.time() - path.stat().st_mtime > PATIENCE:
                shutil.rmtree(path, ignore_errors=True)
