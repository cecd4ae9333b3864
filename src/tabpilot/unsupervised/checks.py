"""Mistakes in a run without a target that can be caught before it starts."""

from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.recipes.registry import match
from tabpilot.settings import Settings

RECIPES = {"clustering": ("kmeans", "gaussian_mixture"), "anomaly": ("isolation_forest", "distance")}
FEWEST_ROWS, MOST_COLUMNS = 20, 1000


def check_settings(settings: Settings) -> None:
    if settings.target:
        raise TabpilotError(
            f"The task {settings.task} takes no target. To keep {listed(settings.target)} out, use drop_columns."
        )
    for name in settings.given_beyond(["n_clusters"]):
        raise TabpilotError(f"The setting {name} does not apply to the task {settings.task}. Leave it out.")
    own = "silhouette" if settings.task == "clustering" else "stability"
    if settings.metric is not None and str(settings.metric).lower() != own:
        raise TabpilotError(f"The task {settings.task} has one metric, {own}. Leave the setting metric out.")


def choose_recipes(settings: Settings) -> list[str]:
    known = RECIPES[str(settings.task)]
    asked = {name: match(name, dict(zip(known, known, strict=True))) for name in settings.models}
    for name, recipe in asked.items():
        if recipe is None:
            raise unknown(f"{settings.task} model", name, known)
    return [recipe for recipe in known if not asked or recipe in asked.values()]


def check_size(rows: int, columns: int, settings: Settings) -> None:
    if rows < (needed := max(FEWEST_ROWS, 5 * (settings.n_clusters or 0))):
        what = f"{settings.n_clusters} clusters need" if needed > FEWEST_ROWS else f"The task {settings.task} needs"
        raise TabpilotError(f"{what} at least {needed} rows, and the table has {rows}.")
    if not 0 < columns <= MOST_COLUMNS:
        raise TabpilotError(
            f"The task {settings.task} takes from 1 to {MOST_COLUMNS:,} columns, and {columns:,} are left after "
            "drop_columns."
        )
