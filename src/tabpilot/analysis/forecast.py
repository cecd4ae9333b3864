"""Judging a forecaster on rows that came after its training."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from tabpilot.analysis.evaluation import Evaluation, defined, evaluate_target, undefined_findings
from tabpilot.analysis.predictors import Choices, head_rows
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import usable_rows
from tabpilot.data.names import match_columns
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding
from tabpilot.metrics.forecast import forecast_panel, seasonal_scales
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.forecast.question import SeasonalNaive
from tabpilot.scoring.forecast.saved import saved_bands


def evaluate_forecast(
    model: Forecaster, rows: Rows, choices: Choices, findings: list[Finding], saved: Any = None
) -> Evaluation:
    """The metrics of a regression and those of a forecast. The rows become history one horizon at a time.

    With a `saved` forecast, that is judged, and the model only says how the tables are read.
    """
    layout, history = model.layout, model.history
    if rows.roles.keys() - {"time"}:
        raise TabpilotError("A forecaster is judged on every row alike. Leave out weight_column and group_column.")
    table = rows.table.with_columns(rows.actual.alias(layout.target.name)) if rows.targets else rows.table
    level: Literal["warning", "note"]
    if saved is None:
        bands, origin = model.replay(table, findings), None
        why, level = "they are not for a time after training", "warning"
    else:
        table = match_columns(table, model.columns)
        table = table.with_columns(**{column.name: None for column in layout.known if column.name not in table})
        bands, origin = saved_bands(layout, load_table(saved, findings), table, findings)
        why, level = "the forecast has no row for their series and time", "note"
    naive = replace(model, members=(SeasonalNaive(layout.season),), weights=np.ones(1)).replay(table, [], origin)
    if (seen := np.isnan(bands[:, 0])).any():
        message = f"{seen.sum():,} of {len(seen):,} rows are left out because {why}."
        findings.append(Finding("rows-dropped", (layout.clock.column.name,), message, level))
    entries = layout.read(table, "history", [])
    scored = replace(head_rows(model, model.heads[0], entries.y, bands[:, :1]), inputs=None, guess=naive[:, :1])
    scored = usable_rows(choices.applied(scored).take(np.flatnonzero(~seen)), findings)
    used = scored.positions
    scales = np.append(seasonal_scales(history.y, layout.season), np.nan)[history.find(entries.names)[used]]
    own, naives = (forecast_panel(scored.y, its[used], scales, model.coverage) for its in (bands, naive))
    evaluation = evaluate_target(scored)
    more = defined({name: value for name, value in own.items() if name not in evaluation.metrics})
    more["naive_mae"] = naives["mae"]
    undefined = {name: "the series never change, or are zero" for name, value in more.items() if value is None}
    findings += undefined_findings(scored.target, undefined)
    return replace(
        evaluation,
        metrics=evaluation.metrics | more,
        baselines=evaluation.baselines
        | dict.fromkeys(more)
        | defined({name: naives[name] for name in ("mase", "wape")}),
        undefined=evaluation.undefined | undefined,
    )
