"""Data sets. Each is kept as it was read, in Parquet, and never changes: splitting and wrangling make new ones."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import tabpilot as tp
from tabpilot.analysis.profile import profile_table
from tabpilot.data.databases import is_database
from tabpilot.data.infer import infer_column
from tabpilot.data.sources import as_source, load_table
from tabpilot.data.typed import load_typed
from tabpilot.errors import TabpilotError, unknown
from tabpilot.files import replacing
from tabpilot.findings import Finding
from tabpilot.workspace.database import Row, plain
from tabpilot.workspace.shelf import Shelf

ROWS, PROFILE = "rows.parquet", "profile.json"
PREDICTED = "predicted_by"
_PARTS = {2: ("training", "test"), 3: ("training", "validation", "test")}
Loader = Callable[[], pl.DataFrame]


class Datasets(Shelf):
    def path(self, id: int) -> Path:
        return self.place(self.get(id)["id"]) / ROWS

    def observed(self, id: int) -> Path:
        """The path of rows to judge a model by. In a model's own output, the target's column holds no actual values."""
        row = self.get(id)
        if any(PREDICTED in step for step in row["steps"]):
            raise TabpilotError(f"{row['name']!r} holds a model's predictions. Choose rows with the actual values.")
        return self.path(id)

    def columns(self, id: int) -> dict[str, str]:
        """Each column's kind."""
        return {name: column["kind"] for name, column in self._stored_profile(id)["columns"].items()}

    def profile(self, id: int) -> Row:
        if "rows" not in self._stored_profile(id):  # So far it holds only the kinds.
            _write_profile(self.place(id), pl.read_parquet(self.path(id), glob=False), self.get(id)["kinds"])
        return self._stored_profile(id)

    def _stored_profile(self, id: int) -> Row:
        return json.loads(self.path(id).with_name(PROFILE).read_text(encoding="utf-8"))

    def rows(self, id: int, start: int = 0, count: int = 50) -> pl.DataFrame:
        return pl.scan_parquet(self.path(id), glob=False).slice(start, count).collect()

    def add(self, table: pl.DataFrame, name: str, origin: str, findings: Sequence[Finding] = (), **more: Any) -> Row:
        """`origin` says in words where the rows came from. `kinds` and wrangling `steps` may follow.

        Given the kinds that some columns are `known` to have, the profile waits until it is asked for.
        """
        kinds = {column: kind for column, kind in more.get("kinds", {}).items() if column in table}
        with TemporaryDirectory(dir=self.workspace.scratch) as scratch:
            folder = Path(scratch, "dataset")
            _write_profile(folder, table, kinds, more.get("known"))
            table.write_parquet(folder / ROWS)
            values = {"kinds": kinds, "findings": findings, "steps": more.get("steps", [])}
            row = self.table.insert(name=name, origin=origin, height=table.height, width=table.width, **values)
            folder.rename(self.place(row["id"]))
        return row

    def add_file(self, path: Path, name: str, **reading: Any) -> Row:
        """The file lies under a made-up name, so messages are given the `name` that the user knows."""
        noticed: list[Finding] = []
        try:
            table = load_table(as_source(path, **reading), noticed)
        except TabpilotError as error:
            raise TabpilotError(str(error).replace(str(path), name)) from error
        findings = [Finding(f.code, f.columns, f.message.replace(str(path), name), f.level) for f in noticed]
        return self.add(table, name, "Uploaded", findings)

    def add_query(self, address: str, table: str | None, query: str | None) -> Row:
        """The rows are copied now, so the password need not be kept."""
        source, findings = tp.Source(address, table=table, query=query), list[Finding]()
        if not is_database(address):
            raise TabpilotError("That is not a database's address. One looks like postgresql://user@localhost/bank.")
        rows, steps = load_table(source, findings), [{"sql": query}] if query else []
        return self.add(rows, table or "Query", f"Read from {source.name}", findings, steps=steps)

    def correct(self, id: int, column: str, kind: str) -> None:
        """Every later experiment on this data set starts with the correction."""
        table, kinds = pl.read_parquet(self.path(id), glob=False), self.get(id)["kinds"] | {column: kind}
        if column not in table:
            raise unknown("column", column, table.columns)
        values = table[column].drop_nulls()
        if kind == "number" and len(values) and not infer_column(values, kind).parse(values).count():
            raise TabpilotError(f"Column {column!r} cannot be read as numbers (first value: {values[0]!r}).")
        _write_profile(self.place(id), table, kinds)
        self.table.update(id, kinds=kinds)

    def split(self, id: int, **how: Any) -> list[Row]:
        """Takes the keywords of `tp.split`, with two or three shares."""
        source, parts = self.get(id), tp.split(self._loader(id)(), **how)
        kept = {"kinds": source["kinds"], "steps": source["steps"]}
        return [
            self.add(part, f"{source['name']} ({role})", f"Split from {source['name']}", **kept)
            for role, part in zip(_PARTS[len(parts)], parts, strict=True)
        ]

    def wrangle(self, id: int, name: str | None, tables: dict[str, int], recipe: int | None, **steps: Any) -> list[Row]:
        """Takes the keywords of `tp.wrangle`, with data sets and the recipe by id."""
        source, findings = self.get(id), list[Finding]()
        others = {alias: self._loader(other) for alias, other in tables.items()}
        steps["recipe"] = recipe and self.workspace.recipes.path(recipe)
        made, done = self.workspace.aside.call(_wrangled, self._loader(id), others, steps, findings=findings)
        if not (others or steps.get("code") or recipe):  # Otherwise actual values may have been brought in.
            done = [*source["steps"], *done]
        name, origin = name or f"{source['name']} (wrangled)", f"Wrangled from {source['name']}"
        return [
            self.add(
                table, f"{name}: {key}" if len(made) > 1 else name, origin, findings, kinds=source["kinds"], steps=done
            )
            for key, table in made.items()
        ]

    def _loader(self, id: int) -> Loader:
        """Reads the rows as they would be read from the file that they came from, in any process."""
        return partial(load_typed, as_source(self.path(id)), [], self.get(id)["kinds"])

    def delete(self, id: int) -> None:
        self.workspace.experiments.refuse_if_waiting(id, "dataset", "validation", "test")
        super().delete(id)


def _write_profile(
    folder: Path, table: pl.DataFrame, kinds: dict[str, str], known: dict[str, str] | None = None
) -> None:
    if known:
        others = plain(profile_table(table.drop([*known])))["columns"]
        text = json.dumps({"columns": {name: {"kind": kind} for name, kind in known.items()} | others})
    else:
        text = json.dumps(plain(profile_table(table, kinds=kinds)))
    with replacing(folder / PROFILE) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _wrangled(load: Loader, others: dict[str, Loader], steps: Row) -> tuple[dict[str, pl.DataFrame], list[Row]]:
    result = tp.wrangle(load(), tables={alias: other() for alias, other in others.items()}, **steps)
    return result.tables, plain(result.lineage["steps"])
