import polars as pl

import tabpilot as tp
from tabpilot.workspace.home import Workspace


def test_each_part_of_a_split_upload_is_read_as_the_whole_was_and_labels_keep_their_spelling(tmp_path):
    lines = ["x;day;version", "1,5;01/25/2024;2024-01", *(f"{k},250;03/{k:02}/2024;2024-01" for k in range(1, 13))]
    (file := tmp_path / "rows.csv").write_text("\n".join(lines))
    datasets = Workspace(tmp_path / "home").datasets
    id = datasets.add_file(file, "rows.csv")["id"]
    datasets.correct(id, "version", "category")
    parts = [datasets.rows(part["id"]) for part in datasets.split(id)]
    assert pl.concat(parts).drop("version").sort("x").equals(tp.read(file).drop("version").sort("x"))
    assert set(pl.concat(parts)["version"]) == {"2024-01"}
