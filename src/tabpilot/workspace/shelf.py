"""What data sets, recipes, experiments and evaluations have in common: a row, and a folder named by its id."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from tabpilot.workspace.database import Row, Table

if TYPE_CHECKING:
    from tabpilot.workspace.home import Workspace


class Shelf:
    def __init__(self, table: Table, workspace: "Workspace") -> None:
        self.table, self.workspace = table, workspace

    def all(self) -> list[Row]:
        """The newest first."""
        return self.table.select()

    def get(self, id: int) -> Row:
        return self.table.get(id)

    def place(self, id: int) -> Path:
        return self.workspace.folder / self.table.name / str(int(id))

    def rename(self, id: int, name: str) -> None:
        self.table.update(self.table.get(id)["id"], name=name)

    def delete(self, id: int) -> None:
        """Only ever a folder inside the workspace goes."""
        self.table.remove(self.table.get(id)["id"])
        shutil.rmtree(self.place(id), ignore_errors=True)
