"""Judging a forecaster on rows that came after its training."""

from dataclasses import replace

import numpy as np

from tabpilot.analysis.evaluation import Evaluation, defined, evaluate_target, undefined_findings
from tabpilot.analysis.predictors import Choices, head_rows
from tabpilot.analysis.rows import Rows
from tabpilot.analysis.scored import usable_rows
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding
from tabpilot.metrics.forecast import forecast_panel, seasonal_scales
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.forecast.question import SeasonalNaive


def evaluate_forecast(model: Forecaster, rows: Rows, choices: Choices, findings: list[Finding]) -> Evaluation:
    """The metrics of a regression and those of a forecast. The rows become history one horizon at a time."""
    layout, history = model.layout, model.history
    if rows.roles.keys() - {"time"}:
        raise TabpilotError("A forecaster is judged on every row alike. Leave out weight_column and group_column.")
    table = rows.table.with_columns(rows.actual.alias(layout.target.name)) if rows.targets else rows.table
    bands = model.replay(table, findings)
    naive = replace(model, members=(SeasonalNaive(layout.season),), weights=np.ones(1)).replay(table, [])
    if (seen := np.isnan(bands[:, 0])).any():
        message = f"{seen.sum():,} of {len(seen):,} rows are left out because they are not for a time after training."
        findings.append(Finding("rows-dropped", (layout.clock.column.name,), message))
    entries = layout.read(table, "history", [])
    scored = replace(head_rows(model, model.heads[0], entries.y, bands[:, :1]), inputs=None)
    scored = usable_rows(choices.applied(scored).take(np.flatnonzero(~seen)), findings)
    used = scored.positions
    scales = np.append(seasonal_scales(history.y, layout.season), np.nan)[history.find(entries.names)[used]]
    own = forecast_panel(scored.y, bands[used], scales, model.coverage)
    evaluation = evaluate_target(scored)
    more = defined({name: value for name, value in own.items() if name not in evaluation.metrics})
    more["naive_mae"] = float(np.abs(scored.y - naive[used, 0]).mean())
    undefined = {name: "the series never change, or are zero" for name, value in more.items() if value is None}
    findings += undefined_findings(scored.target, undefined)
    return replace(
        evaluation,
        metrics=evaluation.metrics | more,
        baselines=evaluation.baselines | dict.fromkeys(more),
        undefined=evaluation.undefined | undefined,
    )
