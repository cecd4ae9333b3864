"""Custom recipes: their source, and what their checks said."""

from pathlib import Path

import tabpilot as tp
from tabpilot.errors import TabpilotError
from tabpilot.files import replacing
from tabpilot.workspace.database import Row, plain
from tabpilot.workspace.shelf import Shelf


class Recipes(Shelf):
    def path(self, id: int) -> Path:
        return self.place(self.get(id)["id"]) / f"recipe_{id}.py"

    def source(self, id: int) -> str:
        return self.path(id).read_text(encoding="utf-8")

    def usable(self, *kinds: str) -> list[Row]:
        """Those that hold a recipe of one of these kinds, and failed no check."""
        return [row for row in self.all() if passed(row) and any(check["kind"] in kinds for check in row["checks"])]

    def save(self, source: str, id: int | None = None, dataset: int | None = None, target: str | None = None) -> Row:
        """Keep a new recipe or replace one, and check it: on made-up rows, or on a `dataset` with its `target`."""
        data = self.workspace.datasets.path(dataset) if dataset else None
        if id is None:
            id = self.table.insert(name="Recipe")["id"]
        self.workspace.experiments.refuse_if_waiting(id, "recipes")
        path = self.path(id)
        self.table.update(id, checks=[])
        with replacing(path) as scratch:
            scratch.write_text(source.removeprefix("\ufeff"), encoding="utf-8", newline="")
        try:
            checks = self.workspace.aside.call(_checked, path, data, target)
        except TabpilotError as error:
            checks = [{"name": path.name, "status": "failed", "message": str(error), "kind": ""}]
        self.table.update(id, name=", ".join(check["name"] for check in checks), checks=checks)
        return self.get(id)

    def delete(self, id: int) -> None:
        """Experiments that used it keep their own copy."""
        self.workspace.experiments.refuse_if_waiting(id, "recipes")
        super().delete(id)


def passed(recipe: Row) -> bool:
    return bool(recipe["checks"]) and all(check["status"] != "failed" for check in recipe["checks"])


def _checked(path: Path, data: Path | None, target: str | None) -> list[Row]:
    checks = plain(tp.check_recipes(path, data, target))
    return [check | {"message": check["message"].replace(f"{path}, ", "")} for check in checks]
