"""Every setting of a run, declared once. Keywords, flags, TOML keys and the reference all come from here."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_serializer, model_validator

from tabpilot.errors import TabpilotError, listed, unknown


def _as_names(value: Any) -> Any:
    """One name stands for a list of one. pandas allows numbers as column names."""
    return [str(name) for name in ([value] if isinstance(value, str | int) else value or ())]


def _as_several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_direction(value: Any) -> Any:
    return {"increasing": 1, "up": 1, "1": 1, "+1": 1, "decreasing": -1, "down": -1, "-1": -1}.get(_lower(value), value)


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
Several = Annotated[tuple[Any, ...], BeforeValidator(_as_several)]
Kind = Annotated[Literal["number", "category", "date", "text", "identifier"], BeforeValidator(_lower)]
TaskName = Annotated[
    Literal["binary", "multiclass", "regression", "multilabel", "forecast", "clustering", "anomaly"],
    BeforeValidator(_lower),
]
Direction = Annotated[Literal[1, -1], BeforeValidator(_as_direction)]
Costs = dict[Literal["false_positive", "false_negative"], Annotated[float, Field(gt=0)]]


_FOR_EVERY_RUN = (
    *("task", "metric", "time_limit", "accuracy", "models", "seed", "n_jobs", "out", "quiet"),
    *("sheet", "table", "query", "encoding", "separator", "decimal", "date_order"),
    *("drop_columns", "keep_columns", "column_kinds"),
)


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target: Names = _setting((), "The column to predict, or several for one model that predicts them all.")
    task: TaskName | None = _setting(None, "The kind of problem. Inferred from the target by default.")
    metric: Any = _setting(None, "What the search optimises. By default auc, logloss or rmse, to suit the task.")
    time_limit: float | None = _setting(None, "Seconds of wall-clock time for the whole call.", gt=0)
    accuracy: int | None = _setting(
        None,
        "The amount of search, from 1 to 10; 1 samples large tables. By default 5, or as much as time_limit allows. "
        "With no time_limit the run repeats exactly.",
        ge=1,
        le=10,
    )
    interpretability: int = _setting(
        1, "From 1 to 10. From 7, simple features and monotonic models; at 10, one readable model.", ge=1, le=10
    )

    sheet: str | int | None = _setting(None, "A workbook's sheet, by name or number from 1.", exclude=True)
    table: str | None = _setting(None, "The database table to read.", exclude=True)
    query: str | None = _setting(None, "The SQL query to read from a database.", exclude=True)
    encoding: str | None = _setting(None, "A text file's encoding, such as cp1250. Detected by default.", exclude=True)
    separator: str | None = _setting(None, "What separates a text file's columns. Detected by default.", exclude=True)
    decimal: Literal[".", ","] | None = _setting(
        None, "The decimal mark, if the file leaves it in doubt.", exclude=True
    )
    date_order: Literal["day-first", "month-first"] | None = _setting(
        None, "day-first or month-first, if the file leaves it in doubt.", exclude=True
    )

    validation: Any = _setting(None, "A table to validate on, in place of folds.", exclude=True)
    test: Any = _setting(None, "A table that is scored once, after every choice is made.", exclude=True)
    weight_column: str | None = _setting(None, "Row weights, zero or more. They reach every fit and metric.")
    group_column: str | None = _setting(None, "Rows that share a value here stay on one side of every split.")
    fold_column: str | None = _setting(None, "Your own folds: each value of this column is one.")
    time_column: str | None = _setting(None, "Validate on later rows only, in the order of this column.")
    gap: int = _setting(0, "With time_column: the periods between what is known and what is predicted.", ge=0)
    horizon: int | None = _setting(None, "With time_column: forecast this many periods ahead.", ge=1)
    series_columns: Names = _setting((), "The columns that tell a forecast's series apart. By default there is one.")
    known_columns: Names = _setting((), "Columns whose future values will be given to a forecast.")
    non_negative: bool | None = _setting(None, "Whether a forecast stops at zero. By default counts and amounts do.")
    chronos: str | None = _setting(None, "Add Chronos-Bolt to a forecast: tiny, mini, small, base or a folder.")

    drop_columns: Names = _setting((), "Columns to leave out.")
    keep_columns: Names = _setting((), "Columns to use even if they look like identifiers or leaks.")
    protected_columns: Names = _setting((), "Columns to keep out of the model, and to report on for fairness.")
    column_kinds: dict[str, Kind] = _setting({}, "Kinds by column: number, category, date, text or identifier.")

    positive_class: Any = _setting(None, "By default 1, True or 'yes' where there is one, otherwise the rarer class.")
    threshold: float | None = _setting(
        None, "The cut-off for the label. By default the best for the metric, or for F1 if it has none.", ge=0, le=1
    )
    costs: Costs | None = _setting(None, "What a false_positive and a false_negative cost. Sets the threshold.")
    coverage: float = _setting(0.9, "The share of values that a regression's intervals should hold.", gt=0, lt=1)
    monotonic: dict[str, Direction] = _setting({}, "By column: 1 if the prediction may only rise with it, -1 if fall.")
    n_clusters: int | None = _setting(None, "For clustering: how many. By default chosen by silhouette.", ge=2, le=100)

    recipes: Several = _setting((), "Custom recipes to add: files, folders, classes or objects.", exclude=True)
    models: Names = _setting((), "Search only these models.")
    transformers: Names | None = _setting(None, "Search only these transformers. An empty list turns them all off.")
    max_latency_ms: float | None = _setting(None, "The most milliseconds that scoring one row may take.", gt=0)
    max_size_mb: float | None = _setting(None, "The most megabytes that the model file may take.", gt=0)

    encoder: str = _setting(
        "auto",
        "The pretrained text encoder: a short name, a hub name, a folder, or none. By default one for the language.",
    )
    word_vectors: Path | None = _setting(None, "A file of pretrained word vectors, in word2vec's or GloVe's format.")
    downloads: bool = _setting(True, "Whether a pretrained model may be downloaded.")

    seed: int = _setting(0, "Seeds every random choice.", ge=0, lt=2**31)
    n_jobs: int | None = _setting(None, "Worker processes. By default, or with -1, one for each core.", ge=-1)
    cluster: str | None = _setting(None, "The address of a Dask scheduler, whose workers run the trials.", exclude=True)
    out: Path | None = _setting(
        None, "The experiment's folder, new or empty. By default one under tabpilot-runs.", exclude=True
    )
    quiet: bool = _setting(False, "Show no plan, progress or findings.")

    @field_serializer("metric")
    def _name_metric(self, metric: Any) -> Any:
        """A function is kept with the experiment's recipes, under this name."""
        return "custom" if callable(metric) else metric

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        for one, other in [
            ("validation", "time_column"),
            ("validation", "fold_column"),
            ("fold_column", "time_column"),
            ("threshold", "costs"),
        ]:
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise ValueError(f"{one} cannot be combined with {other}. Give one of them.")
        if not (self.target or self.unsupervised):
            raise ValueError(
                "Name the column to predict with the target setting, or set task to clustering or anomaly."
            )
        if self.n_clusters and self.task != "clustering":
            raise ValueError("The setting n_clusters applies only when task is clustering.")
        roles = [*self.target, *filter(None, [self.weight_column, self.fold_column])]
        twice = {name for name in roles if roles.count(name) > 1}
        twice |= {*self.target} & {self.group_column or "", self.time_column or "", *self.drop_columns}
        twice |= {*self.drop_columns} & {*self.keep_columns, *self.monotonic}
        twice |= {*self.protected_columns} & {*self.target, *self.keep_columns, *self.monotonic, self.time_column or ""}
        if twice:
            raise ValueError(f"The settings give {listed(sorted(twice))} two roles that conflict. Keep one.")
        return self

    @model_validator(mode="after")
    def _check_forecast(self) -> Self:
        if (self.horizon or self.gap) and not self.time_column:
            raise ValueError(f"{'horizon' if self.horizon else 'gap'} counts periods, so it needs time_column.")
        if self.horizon and self.task not in (None, "regression", "forecast"):
            raise ValueError(f"horizon forecasts numbers, so it cannot be combined with the task {self.task}.")
        wanted = self.task == "forecast" or self.series_columns or self.known_columns or self.chronos
        if (wanted or self.non_negative is not None) and not self.horizon:
            raise ValueError("A forecast needs horizon, the number of periods ahead, and time_column.")
        roles = [*self.target, self.time_column, *self.series_columns, *self.known_columns, *{*self.drop_columns}]
        if self.horizon and (twice := {name for name in roles if name and roles.count(name) > 1}):
            raise ValueError(f"The settings give {listed(sorted(twice))} two roles that conflict. Keep one.")
        return self

    @property
    def unsupervised(self) -> bool:
        return self.task in ("clustering", "anomaly")

    def given_beyond(self, names: Collection[str]) -> list[str]:
        """The settings that were changed, other than these and those that every kind of run takes."""
        return [
            name
            for name, field in type(self).model_fields.items()
            if name not in (*names, *_FOR_EVERY_RUN)
            and (getattr(self, name) is not None if field.default is None else getattr(self, name) != field.default)
        ]

    @property
    def role_columns(self) -> list[str]:
        """The columns that steer training and so are not inputs of the model."""
        roles = filter(None, [self.weight_column, self.group_column, self.fold_column])
        return [*self.target, *roles, *self.protected_columns]


def make_settings(config: str | Path | None = None, **given: Any) -> Settings:
    """Check settings from a TOML file and from keywords, which win."""
    if config is not None:
        try:
            given = tomllib.loads(Path(config).read_text(encoding="utf-8-sig")) | given
        except (OSError, ValueError) as error:
            raise TabpilotError(f"Cannot read the settings in {config}: {error}") from error
    given = {name.replace("-", "_"): value for name, value in given.items()}
    for name in given.keys() - Settings.model_fields.keys():
        raise unknown("setting", name, Settings.model_fields)
    try:
        return Settings(**given)
    except ValidationError as error:
        raise TabpilotError(" ".join(_explain(problem) for problem in error.errors())) from None


def _explain(problem: Any) -> str:
    if not problem["loc"]:
        return str(problem["ctx"]["error"])
    return f"The setting {problem['loc'][0]} cannot be {problem['input']!r}. {problem['msg']}."
