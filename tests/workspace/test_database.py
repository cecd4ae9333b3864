import sqlite3
from contextlib import closing

import pytest

from tabpilot import TabpilotError
from tabpilot.data.example import loans
from tabpilot.workspace import database
from tabpilot.workspace.home import DATABASE, Workspace


def version(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_a_later_release_migrates_a_workspace_and_an_earlier_one_refuses_it(tmp_path, monkeypatch):
    Workspace(tmp_path).datasets.add(loans(30), "loans", "Made up")
    now = version(tmp_path)
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE datasets ADD note TEXT DEFAULT 'x'"])
        (row,) = Workspace(tmp_path).datasets.all()
    assert (row["name"], row["note"]) == ("loans", "x")
    with pytest.raises(TabpilotError, match=rf"has version {now + 1}\..* up to version {now}\."):
        Workspace(tmp_path)


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    Workspace(tmp_path).datasets.add(loans(30), "loans", "Made up")
    with monkeypatch.context() as later, pytest.raises(TabpilotError, match="no such table"):
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "DELETE FROM datasets; DROP TABLE absent"])
        Workspace(tmp_path)
    assert len(Workspace(tmp_path).datasets.all()) == 1


def test_a_workspace_can_be_moved(tmp_path):
    id = Workspace(tmp_path / "old").datasets.add(loans(30), "loans", "Made up")["id"]
    assert Workspace((tmp_path / "old").rename(tmp_path / "new")).datasets.rows(id).equals(loans(30))


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "datasets" / "1").mkdir(parents=True)
    with pytest.raises(TabpilotError, match="is not a workspace"):
        Workspace(tmp_path)
