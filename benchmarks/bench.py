"""What the features are timed with: files, trained models and running servers, each made when first needed."""

import itertools
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
from made_up import JOBS
from processes import scoring_server, web_app

import tabpilot as tp

TRAINING_ROWS = 5000
"""The same model scores both sizes, so that only the rows grow."""


class Bench(ExitStack):
    """Tables and models stay in `keep`, if it is given, for the next run."""

    def __init__(self, keep: Path | None) -> None:
        super().__init__()
        self._scratch, self._numbers = Path(self.enter_context(TemporaryDirectory())), itertools.count()
        self._kept = (keep or self._scratch).resolve()
        self._kept.mkdir(parents=True, exist_ok=True)
        self._server = cache(lambda model: self.enter_context(scoring_server(model)))

    def fresh(self, suffix: str = "") -> Path:
        return self._scratch / f"{next(self._numbers)}{suffix}"

    def file(self, job: str, rows: int, seed: int = 1) -> Path:
        make = JOBS[job][0]
        if not (path := self._kept / f"{make.__name__}-{rows}-{seed}.csv").exists():
            make(np.random.default_rng(seed), rows).write_csv(path)
        return path

    def model(self, job: str, rows: int = TRAINING_ROWS) -> Path:
        """An experiment's folder."""
        if not (folder := self._kept / f"{job}-{rows}").exists():
            tp.train(self.file(job, rows, seed=0), **JOBS[job][1], accuracy=1, quiet=True, out=folder)
        return folder

    def serving(self, model: Path, path: str, file: Path, batch: int) -> Callable[[], object]:
        """A call that sends the file's rows to a running scoring server, `batch` at a time."""
        http = self._server(model)
        bodies = [f'{{"rows": {rows.write_json()}}}' for rows in pl.read_csv(file).iter_slices(batch)]
        return lambda: [http.post(path, content=body).status_code for body in bodies]

    @cached_property
    def web(self) -> httpx.Client:
        return self.enter_context(web_app(self.fresh()))

    def post(self, path: str, **body: object) -> dict:
        return self.web.post(f"/api{path}", json=body).json()

    def upload(self, file: Path) -> int:
        return self.web.post("/api/datasets", params={"name": file.name}, content=file.read_bytes()).json()["id"]

    def opened(self, model: Path) -> int:
        return self.post("/experiments/open", folder=str(model))["id"]
