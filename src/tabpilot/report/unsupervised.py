"""The report of a run without a target: the clusters and their map, or the oddest rows and why they are."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabpilot.data.schema import Encoded
from tabpilot.experiment.dataset import Dataset
from tabpilot.experiment.folder import write_record
from tabpilot.experiment.results import Experiment
from tabpilot.explaining.background import background_rows, spell
from tabpilot.explaining.shapley import shapley_values
from tabpilot.explaining.subject import Subject, take
from tabpilot.report.figures import Chart, chart, trace
from tabpilot.report.finishing import column_table, speed_and_size
from tabpilot.report.pages import write_page
from tabpilot.scoring.model import Model

if TYPE_CHECKING:
    from tabpilot.unsupervised.contract import Map

_ODDEST, _EXPLAINED_CELLS = 20, 1000


def finish_unsupervised(
    experiment: Experiment, data: Dataset, answers: dict[str, np.ndarray], plane: "Map | None"
) -> None:
    """`answers` are the model's for the rows of `data`."""
    model, record, row = experiment.model, experiment.record, data.parsed.row(0, named=True)
    record |= speed_and_size(experiment.folder, lambda: model.predict_row(row))
    write_record(experiment.folder, record)
    shown = _clusters(record, answers["cluster"], plane) if plane else _anomalies(model, data, answers["anomaly_score"])
    write_page(
        experiment.report,
        "unsupervised.html",
        experiment=experiment,
        record=record,
        columns=column_table(model, data),
        models=experiment.leaderboard.select("name", "score", "weight", "fit_seconds", "failure"),
        **shown,
    )


def _clusters(record: dict[str, Any], labels: np.ndarray, plane: "Map") -> dict[str, Any]:
    points = pl.DataFrame({"x": plane.points[:, 0], "y": plane.points[:, 1], "cluster": labels[plane.rows]})
    dots = [
        trace(part, "x", "y", f"Cluster {part['cluster'][0]}", mode="markers", marker={"size": 5, "opacity": 0.6})
        for part in points.sort("cluster").partition_by("cluster")
    ]
    drawn = chart(f"Map of {len(points):,} rows", plane.titles[0], plane.titles[1], dots)
    return {"clusters": pl.DataFrame(record["clusters"]), "chart": drawn}


def _anomalies(model: Model, data: Dataset, scores: np.ndarray) -> dict[str, Any]:
    shares = [0.1, 0.05, 0.01, 0.001]
    cutoffs = [(share, np.quantile(scores, 1 - share)) for share in shares if share * len(scores) >= 1]
    rows = np.argsort(-scores, kind="stable")[: min(_ODDEST, max(3, _EXPLAINED_CELLS // len(model.columns)))]
    encoded = model.schema.encode(data.parsed[rows])
    oddest = {"row": data.positions[rows] + 1, "anomaly_score": scores[rows], "odd in": _odd_columns(model, encoded)}
    return {
        "oddest": pl.DataFrame(oddest),
        "cutoffs": pl.DataFrame(cutoffs, schema=["share", "score from"], orient="row"),
        "chart": _histogram(scores),
    }


def _odd_columns(model: Model, rows: Encoded) -> list[str]:
    """Those that raise each row's score most, with what each adds. A wide table is compared with fewer rows."""
    subject = Subject(model)
    background = background_rows(subject)
    few = np.arange(len(background.block))[: _EXPLAINED_CELLS // len(model.columns)]
    values = shapley_values(subject, rows, take(background, few), [0]).values[:, 0]
    return [
        "; ".join(
            f"{model.columns[k]} is {spell(cells[k])} (+{its[k]:.1f})"
            for k in np.argsort(-its)[:3]
            if its[k] > 0.1 * its.max()
        )
        for its, cells in zip(values, rows.table.rows(), strict=True)
    ]


def _histogram(scores: np.ndarray) -> Chart:
    counts, edges = np.histogram(scores, 40)
    bins = pl.DataFrame({"anomaly_score": (edges[:-1] + edges[1:]) / 2, "rows": counts})
    bars = trace(bins, "anomaly_score", "rows", type="bar")
    return chart(
        "Scores of the training rows", "Anomaly score", "Rows", [bars], bins, yaxis={"type": "log", "dtick": 1}
    )
