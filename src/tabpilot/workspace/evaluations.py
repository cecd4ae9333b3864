"""A model on later rows: its metrics where they are labelled, their drift, and the history of both."""

import json
from pathlib import Path

import tabpilot as tp
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.workspace.database import Row, plain
from tabpilot.workspace.models import Saved, saved_model, shown
from tabpilot.workspace.shelf import Shelf

RESULT = "result.json"


class Evaluations(Shelf):
    def of(self, experiment: int) -> list[Row]:
        return self.table.select("experiment = ?", experiment)

    def result(self, id: int) -> Row:
        """The row with its `evaluation`, None without labels, and its `monitoring`, None for a forecaster."""
        return self.get(id) | json.loads((self.place(id) / RESULT).read_text(encoding="utf-8"))

    def add(self, experiment: int, dataset: int) -> Row:
        """Evaluating a data set again replaces its entry. A resumed run has a new model, and so a new history."""
        workspace = self.workspace
        saved, batch = saved_model(workspace, experiment), f"{workspace.datasets.get(dataset)['name']} #{dataset}"
        histories = workspace.experiments.place(experiment)
        result = workspace.aside.call(_evaluated, saved, workspace.datasets.observed(dataset), histories, batch)
        for earlier in self.table.select("experiment = ? AND model = ? AND name = ?", experiment, saved.id, batch):
            self.delete(earlier["id"])
        row = self.table.insert(experiment=experiment, model=saved.id, name=batch, summary=result.pop("summary"))
        self.place(row["id"]).mkdir()
        (self.place(row["id"]) / RESULT).write_text(json.dumps(result), encoding="utf-8")
        return row | result


def _evaluated(saved: Saved, rows: Path, histories: Path, batch: str) -> Row:
    model = saved.load()
    if isinstance(model, Forecaster):  # It keeps no histograms to hold the rows against.
        judged = tp.evaluate(model, rows)
        scores = {judged.headline: judged.metrics[judged.headline]}
        summary: Row = {"rows": judged.rows, "labelled": judged.rows, "alarm": None, "reasons": [], "scores": scores}
        return {"summary": summary, "evaluation": shown(judged), "monitoring": None}
    history = histories / f"history-{model.id.encode().hex()[:64]}.jsonl"
    monitoring = tp.monitor(model, rows, history, name=batch)
    latest = monitoring.latest
    evaluation = tp.evaluate(model, rows) if latest["labelled"] else None
    return plain(
        {
            "summary": {name: latest[name] for name in ("rows", "labelled", "alarm", "reasons", "scores")},
            "evaluation": evaluation and shown(evaluation),
            "monitoring": shown(monitoring),
        }
    )
