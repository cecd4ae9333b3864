"""Keep what this version stores, for every later one to open: python tests/stored/make.py

Run it once for each new format, and never replace an archive that was released.
"""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import tabpilot as tp
from tabpilot.archive import FORMAT
from tabpilot.data.example import loans
from tabpilot.workspace.home import Workspace


def jobs():
    rows, day = loans(300), np.tile(np.arange(60), 2)
    tags = rows.with_columns(tags=pl.concat_list("purpose", "default")).drop("purpose", "default")
    notes = rows.select("default", note=pl.format("Wants {} for a {}, and is {} old", "amount", "purpose", "age"))
    sales = pl.DataFrame({"shop": np.repeat(["a", "b"], 60), "day": np.datetime64("2030-01-07") + day})
    sales = sales.with_columns(sales=np.random.default_rng(0).poisson(50 + day + 30 * (day % 7 == 5)))
    return {
        "binary": (rows, {"target": "default", "models": ["lightgbm", "kernel"]}),
        "multiclass": (rows, {"target": "purpose", "models": "mlp"}),
        "regression": (rows, {"target": "amount", "models": ["linear", "tree"]}),
        "multilabel": (tags, {"target": "tags", "models": "linear"}),
        "text": (notes, {"target": "default", "encoder": "none", "column_kinds": {"note": "text"}}),
        "forecast": (sales, {"target": "sales", "time_column": "day", "series_columns": "shop", "horizon": 7}),
        "clustering": (rows, {"task": "clustering"}),
        "anomaly": (rows, {"task": "anomaly"}),
    }


def keep_models(folder, scratch):
    for name, (rows, settings) in jobs().items():
        model = tp.train(rows, accuracy=1, quiet=True, out=scratch / name, **settings).model
        model.save(folder / name / "model.tabpilot")
        asked = model.forecast().select("shop", "day") if name == "forecast" else rows.head(20)
        asked.write_parquet(folder / name / "rows.parquet")
        model.predict(asked).write_parquet(folder / name / "answers.parquet")


def keep_workspace(folder):
    workspace = Workspace(folder)
    workspace.datasets.add(loans(300), "loans", "Made up")
    workspace.datasets.add(loans(100, seed=1), "later loans", "Made up")
    workspace.recipes.save((Path(tp.__file__).parent / "recipes/templates/scorer.py").read_text())
    settings = {"target": "default", "accuracy": 1, "models": ["lightgbm", "linear"]}
    workspace.experiments.create({"dataset": 1, "settings": settings})
    with workspace.queue.working():
        while workspace.experiments.active():
            time.sleep(0.2)
    workspace.evaluations.add(1, 2)
    workspace.aside.close()
    for path in [*folder.rglob("*.html"), *folder.rglob("*.log")]:  # Each page holds 5 MB of charting script.
        path.unlink()


if __name__ == "__main__":
    with TemporaryDirectory() as kept, TemporaryDirectory() as scratch:
        keep_models(Path(kept, "models"), Path(scratch))
        keep_workspace(Path(kept, "workspace"))
        shutil.make_archive(str(Path(__file__).with_name(f"format-{FORMAT}")), "zip", kept)
