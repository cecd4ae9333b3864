"""The user's limits on scoring time and file size, as a test of a blend."""

from collections.abc import Mapping

from tabpilot.archive import array_bytes
from tabpilot.experiment.dataset import Dataset
from tabpilot.search.blend import Limits
from tabpilot.search.journal import Journal
from tabpilot.search.problem import ancestry
from tabpilot.search.trials import Trial
from tabpilot.settings import Settings

_COMPRESSED = 0.75
_ROW_SECONDS, _COLUMN_SECONDS, _STEP_SECONDS = 5e-5, 1e-6, 2.5e-5


def blend_limits(data: Dataset, journal: Journal, settings: Settings) -> Limits:
    """Several targets share the limits equally."""
    heads = len(data.targets)
    level_bytes = sum(len(level) + 4 for column in data.schema.columns for level in getattr(column, "levels", ()))

    def allows(members: Mapping[Trial, int]) -> bool:
        if not (settings.max_size_mb or settings.max_latency_ms):
            return True
        features = {feature for trial in members for feature in trial.candidate.features}
        derived = set(ancestry(journal.makers, features).values())
        size: float = sum(n * trial.size for trial, n in members.items())
        size += sum(array_bytes(one.step) / (heads if one.step.gives_reading else 1) for one in derived)
        seconds = 1.3 * sum(n * trial.row_seconds for trial, n in members.items())
        seconds += _STEP_SECONDS * len({one.recipe for one in derived})
        seconds += 1.3 * sum(one.row_seconds for one in derived) / heads
        size, seconds = (
            4000 + level_bytes + heads * size,
            _ROW_SECONDS + _COLUMN_SECONDS * len(features) + heads * seconds,
        )
        return _COMPRESSED * size <= (settings.max_size_mb or size) * 1e6 and seconds * 1e3 <= (
            settings.max_latency_ms or 1e9
        )

    if settings.interpretability >= 7:
        return Limits(allows, members=1 if settings.interpretability == 10 else 3, corrections=0)
    return Limits(allows, corrections=0) if settings.monotonic else Limits(allows)
