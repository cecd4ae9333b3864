"""The workspace's SQLite file: its schema, its migrations, and tables of plain dicts."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from tabpilot import __version__
from tabpilot.errors import TabpilotError

Row = dict[str, Any]

MIGRATIONS = [
    """
    CREATE TABLE datasets (
        id INTEGER PRIMARY KEY AUTOINCREMENT, created REAL NOT NULL DEFAULT (strftime('%s')),
        name TEXT NOT NULL, origin TEXT NOT NULL, height INTEGER NOT NULL, width INTEGER NOT NULL,
        kinds TEXT NOT NULL DEFAULT '{}', findings TEXT NOT NULL, steps TEXT NOT NULL
    );
    CREATE TABLE recipes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, created REAL NOT NULL DEFAULT (strftime('%s')),
        name TEXT NOT NULL, checks TEXT NOT NULL DEFAULT '[]'
    );
    CREATE TABLE experiments (
        id INTEGER PRIMARY KEY AUTOINCREMENT, created REAL NOT NULL DEFAULT (strftime('%s')),
        name TEXT NOT NULL, status TEXT NOT NULL, request TEXT NOT NULL DEFAULT '{}', summary TEXT NOT NULL,
        outside TEXT UNIQUE, trusted INTEGER NOT NULL, effort TEXT NOT NULL DEFAULT '{}', error TEXT,
        since REAL, pid INTEGER, began REAL
    );
    CREATE INDEX experiments_by_status ON experiments (status);
    CREATE TABLE evaluations (
        id INTEGER PRIMARY KEY AUTOINCREMENT, created REAL NOT NULL DEFAULT (strftime('%s')),
        experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
        model TEXT NOT NULL, name TEXT NOT NULL, summary TEXT NOT NULL
    );
    """,
]
"""A file of version N has had the first N of these. Add to the end, and never change one that is released."""

_JSON_COLUMNS = {"kinds", "findings", "steps", "checks", "request", "summary", "effort"}


class Missing(TabpilotError):
    """The thing that was asked for is not in the workspace."""


def plain(value: Any) -> Any:
    """`value` as data that strict JSON can hold. NaN becomes None."""
    return json.loads(to_json(value, inf_nan_mode="null", bytes_mode="hex", fallback=_simpler))


def _simpler(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def migrate(path: Path) -> None:
    """Make the file, or bring it up to date. Each migration happens whole or not at all."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                raise TabpilotError(
                    f"The workspace {path.parent} has version {version}. This is tabpilot {__version__}, which reads "
                    f"up to version {len(MIGRATIONS)}. Upgrade tabpilot to open it."
                )
            connection.execute("PRAGMA journal_mode = WAL")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    except sqlite3.Error as error:
        raise TabpilotError(f"Cannot open the workspace's database {path}: {error}.") from error


@dataclass(frozen=True)
class Table:
    """Every call is one statement on a connection of its own, so threads and processes can share the file.

    Names of columns and `where` come from this package's code. What users typed goes in as parameters only.
    """

    path: Path
    name: str
    noun: str

    def select(self, where: str = "true", *parameters: Any, order: str = "id DESC") -> list[Row]:
        return self._run(f"SELECT * FROM {self.name} WHERE {where} ORDER BY {order}", parameters)

    def get(self, id: int) -> Row:
        if not (0 < id < 2**63 and (rows := self.select("id = ?", id))):
            raise Missing(f"There is no {self.noun} {id}. It may have been deleted.")
        return rows[0]

    def insert(self, **values: Any) -> Row:
        marks = ", ".join("?" * len(values))
        statement = f"INSERT INTO {self.name} ({', '.join(values)}) VALUES ({marks}) RETURNING *"
        return self._run(statement, _bound(values))[0]

    def update(self, id: int, only_if: str = "true", **values: Any) -> bool:
        """Whether the row was there and met the condition."""
        changes = ", ".join(f"{name} = ?" for name in values)
        statement = f"UPDATE {self.name} SET {changes} WHERE id = ? AND ({only_if}) RETURNING id"
        return bool(self._run(statement, [*_bound(values), id]))

    def remove(self, id: int) -> None:
        self._run(f"DELETE FROM {self.name} WHERE id = ?", [id])

    def _run(self, statement: str, parameters: Any) -> list[Row]:
        with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.row_factory = sqlite3.Row
            rows = connection.execute(statement, parameters).fetchall()
        return [{name: json.loads(v) if name in _JSON_COLUMNS else v for name, v in dict(row).items()} for row in rows]


def _bound(values: Row) -> list[Any]:
    return [json.dumps(plain(value)) if name in _JSON_COLUMNS else value for name, value in values.items()]
