"""AIC, BIC and description length, for models whose parameters can be counted."""

import math
from typing import Any

import numpy as np

from tabpilot.analysis.evaluate import describe
from tabpilot.analysis.predictors import open_predictor, score_rows
from tabpilot.analysis.rows import Rows
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding, warn
from tabpilot.metrics.classification import log_losses

_COUNTABLE = ("LinearRegression", "LogisticRegression", "Lasso", "Lars", "Ridge", "ElasticNet")


def information_criteria(
    model: Any, rows: Any, target: Any = None, *, parameters: int | None = None, trust: bool = False
) -> dict[str, float]:
    """`aic`, `bic` and `mdl` (in bits) on the rows that the model was fitted to. Lower is better.

    Linear and logistic models are charged for each coefficient that is not zero. For others, give `parameters`.
    A regression's errors are taken as normal, and their variance is one more parameter.
    """
    predictor, findings = open_predictor(model, trust), list[Finding]()
    count = _count_parameters(predictor) if parameters is None else parameters
    scored, *others = score_rows(predictor, Rows.of(rows, target), findings)
    warn(finding for finding in findings if finding.code != "trained-on")
    if others or scored.kind not in ("values", "probabilities") or np.ptp(scored.w):
        raise TabpilotError("AIC, BIC and MDL need a likelihood: one target's values or probabilities, unweighted.")
    n = len(scored.y)
    if scored.kind == "values":
        count, likelihood = count + 1, -n / 2 * (math.log(2 * math.pi * max(scored.losses().mean(), 1e-300)) + 1)
    else:
        likelihood = -float(log_losses(scored.y, scored.p).sum())
    aic, bic = 2 * count - 2 * likelihood, count * math.log(n) - 2 * likelihood
    return {"parameters": count, "log_likelihood": likelihood, "aic": aic, "bic": bic, "mdl": bic / 2 / math.log(2)}


def _count_parameters(predictor: Any) -> int:
    last = predictor.steps[-1][1] if hasattr(predictor, "steps") else predictor
    if not (type(last).__name__.startswith(_COUNTABLE) and hasattr(last, "coef_")):
        raise TabpilotError(
            f"AIC, BIC and MDL charge for each fitted parameter, and for {describe(last)} a count of parameters does "
            "not measure how flexible it is. Compare on held-out rows, or give the count as parameters."
        )
    weights = np.atleast_2d(last.coef_)
    count = int(np.count_nonzero(weights)) + len(weights) * bool(last.fit_intercept)
    # Adding the same to every class's margin changes nothing, so one class's parameters are not free.
    return min(count, (len(weights) - 1) * (weights.shape[1] + bool(last.fit_intercept))) if len(weights) > 1 else count
