"""What Driverless AI's kinds of recipe share, and its data recipes."""

from typing import Any


class HostedRecipe:
    """`_unsupported` says why a kind of recipe cannot be hosted, if it cannot."""

    context = None
    _regression = _binary = _multiclass = False
    _is_reproducible = _parallel_task = True
    _can_use_gpu = _can_use_multi_gpu = _must_use_gpu = _mojo = False
    _description = ""
    _unsupported: str | None = None
    _time_series = False

    def __init_subclass__(cls) -> None:
        if not isinstance(vars(cls).get("_display_name"), str):
            cls._display_name = cls.__name__.removesuffix("Model")  # type: ignore[attr-defined]

    @property
    def display_name(self) -> str:
        return self._display_name  # type: ignore[attr-defined]

    @staticmethod
    def is_enabled() -> bool:
        return True

    @staticmethod
    def do_acceptance_test() -> bool:
        return True

    def get_logger(self, **_: Any) -> None:
        return None


class BaseData(HostedRecipe):
    pass


class CustomData(BaseData):
    pass


NO_UNSUPERVISED = "unsupervised models and scorers only name parts of Driverless AI's own pipeline"
