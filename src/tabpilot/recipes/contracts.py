"""What the search asks of a transformer or a learner.

A recipe is a frozen dataclass whose fields are its options, so one class covers many variants: it proposes copies of
itself, and `fit` gives a step. The engine cuts the rows and does all the out-of-fold work.
"""

import dataclasses
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np

from tabpilot.archive import Stored
from tabpilot.metrics.catalogue import Loss
from tabpilot.scoring.steps import Block, Step
from tabpilot.splits.scheme import InnerFolds
from tabpilot.tasks.base import Task

ReadingKind = Literal["ngrams", "vectors", "tokens", "columns"]
FeatureKind = Literal["number", "category", "date", "text", "key", ReadingKind]
_READINGS = get_args(ReadingKind)


@dataclass(frozen=True)
class Feature(Stored):
    """One float32 column, with the user's columns that it comes from.

    A category holds codes, commonest first, and a date holds days since 1970. A key only feeds other transformers.
    `direction` is 1 or -1 if the prediction may only rise or fall with it. `levels` names the first few codes.
    A text has a `language`, and so many `words` and `characters` on average. A reading is no float32 column: it has an
    array for each row, and only a recipe that `reads_text` is given one.
    """

    name: str
    kind: FeatureKind
    sources: tuple[str, ...]
    distinct: int
    whole: bool = False
    direction: int = 0
    blanks: bool = False
    origin: float = 0.0
    levels: tuple[str, ...] = field(default=(), repr=False, compare=False)
    language: str = ""
    words: float = 0.0
    characters: float = 0.0

    @property
    def is_reading(self) -> bool:
        return self.kind in _READINGS

    def spell(self, value: float) -> str:
        """A value as the user would write it."""
        if self.kind == "date":
            return str(np.datetime64(math.floor(value), "D"))
        return f"{value + self.origin:.{12 if self.origin else 6}g}"

    def level(self, code: int) -> str:
        return repr(self.levels[code]) if code < len(self.levels) else f"level {code + 1}"


@dataclass(frozen=True)
class Rows:
    """What a recipe learns from. `x` is a block or, for a recipe that `reads_table`, a polars table.

    `y` is `task.learnable` of the target, and is empty for a transformer that does not declare `reads_target`.
    Weights average 1.
    """

    x: Any
    y: np.ndarray
    weight: np.ndarray
    features: tuple[Feature, ...]
    task: Task

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def mean_output(self) -> np.ndarray:
        """The best constant under a squared or log loss: the mean target, or each class's share."""
        return np.average(self.task.ideal(self.y), axis=0, weights=self.weight)

    def take(self, rows: np.ndarray) -> "Rows":
        x = self.x.T.take(rows, axis=1).T if isinstance(self.x, np.ndarray) else self.x[rows]
        return replace(self, x=x, y=self.y[rows] if len(self.y) else self.y, weight=self.weight[rows])


@dataclass(frozen=True)
class Recipe:
    name: ClassVar[str]
    reads_table: ClassVar[bool] = False
    reads_text: ClassVar[bool] = False
    """Whether it takes part only where there is text, which it gets as the readings that it `needs`."""
    modules: ClassVar[tuple[str, ...]] = ()
    extra: ClassVar[str | None] = None
    """The install that brings its `modules`."""
    interpretability: ClassVar[int] = 6
    """The highest `interpretability` setting at which it takes part."""
    added: ClassVar[bool] = False
    """Whether the user added it, and so is owed a trial of it."""

    @property
    def options(self) -> dict[str, Any]:
        """The plain values that rebuild this variant from the registered recipe. Fields with `repr=False` are not."""
        return {part.name: getattr(self, part.name) for part in dataclasses.fields(self) if part.repr}

    def with_options(self, options: dict[str, Any]) -> Self:
        return replace(self, **options)


@dataclass(frozen=True)
class Idea:
    """A transformer and what it would read. A `sure` idea is used unscreened; the rest must show evidence.

    If it `needs` readings, those are made first and become its inputs.
    """

    recipe: "Transformer"
    inputs: tuple[Feature, ...]
    sure: bool = False
    needs: tuple["Idea", ...] = ()

    @property
    def key(self) -> tuple[str, str, frozenset[str]]:
        """The same for ideas that differ only in the order of their inputs."""
        return self.recipe.name, repr(self.recipe.options), frozenset(feature.name for feature in self.inputs)


@dataclass(frozen=True)
class Transformer(Recipe):
    """Makes features. One that `reads_target` must be `cross_fitted`: no row's feature is then learnt from that row."""

    reads_target: ClassVar[bool] = False
    cross_fitted: ClassVar[bool] = False
    gives: ClassVar[FeatureKind] = "number"
    share: ClassVar[float] = 0.05
    """The part of a round of screening that its ideas may take."""
    fetches: ClassVar[bool] = False
    """Whether fitting it may download something."""

    @property
    def gives_reading(self) -> bool:
        return self.gives in _READINGS

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        """What one that `reads_text` takes for these columns on a reference core: in all, or for each split."""
        return 0.05

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        """Ideas in order of promise, the sure ones first. `features` come most important first, once that is known."""
        raise NotImplementedError

    def extend(self, idea: Idea, features: Sequence[Feature]) -> Iterable[Idea]:
        """Further ideas that grow from one that passed the screen."""
        return ()

    def fit(self, rows: Rows) -> Step:
        raise NotImplementedError

    def names(self, rows: Rows, width: int) -> list[str]:
        """A name that a person can read for each of the step's `width` outputs."""
        name = f"{self.name}({', '.join(feature.name for feature in rows.features)})"
        return [name] if width == 1 else [f"{name} {i + 1}" for i in range(width)]

    def kinds(self, step: Step, width: int) -> list[FeatureKind]:
        """The kind of each of the step's `width` outputs."""
        return [self.gives] * width

    def like(self, step: Step) -> Self:
        """The variant whose every fit gives its outputs the meanings that they have in `step`, an earlier fit."""
        return self

    def cross_fit(self, rows: Rows, folds: InnerFolds) -> Block:
        """Each fold's features from a fit on the other folds or, if ordered, the earlier ones. May be made faster."""
        out = None
        for k in np.unique(folds.fold):
            held, known = (
                np.flatnonzero(folds.fold == k),
                np.flatnonzero(folds.fold < k if folds.ordered else folds.fold != k),
            )
            if len(known):
                part = self.fit(rows.take(known)).apply(rows.take(held).x)
                out = np.full((len(rows), part.shape[1]), np.nan, np.float32, order="F") if out is None else out
                out[held] = part
        if out is None:
            raise ValueError("Cross-fitting needs at least two folds.")
        return out

    def keys(self, rows: Rows) -> Block | None:
        """Key columns whose groups hold all that the feature could say, if any. They are cheaper to screen."""
        return None


@dataclass(frozen=True)
class Brief:
    """The size of the job, for a learner to size itself by.

    `seconds` is what one fit of a whole portfolio may take on a reference core. `pace` is what the first model
    needed, as learning rate times iterations: a measure of how much there is to learn.
    """

    task: Task
    rows: int
    features: tuple[Feature, ...]
    seconds: float
    pace: float | None = None


@dataclass(frozen=True)
class Proposal:
    """A variant worth trying, with the `seconds` that one fit should take, on at most `rows` rows.

    Proposals run in order of `promise`, from 1 (certain to help) down to 0. If it `needs` readings, those are its
    only features.
    """

    label: str
    recipe: "Learner"
    seconds: float
    promise: float = 0.5
    rows: int | None = None
    needs: tuple[Idea, ...] = ()


@dataclass(frozen=True)
class Control:
    """How one fit should run. An iterative learner stops early on `stop` if given, or else runs `iterations`.

    It may use `threads` if they do not change its result.
    """

    seed: int
    loss: Loss = "squared"
    stop: Rows | None = None
    iterations: int | None = None
    deadline: float = math.inf
    threads: int = 1

    @property
    def late(self) -> bool:
        return time.time() > self.deadline

    def stop_if_late(self, _: object) -> None:
        """A callback for scipy's optimisers."""
        if self.late:
            raise StopIteration


@dataclass(frozen=True)
class Fitted:
    """`step` gives probabilities or values, of shape (rows, task.width). `rules` say in words what it does.

    `effort` is the work that the fit did, as a share of what its proposal expected: counted, not timed.
    """

    step: Step
    iterations: int | None = None
    pace: float | None = None
    importance: np.ndarray | None = None
    rules: list[str] = field(default_factory=list)
    effort: float = 1.0


@dataclass(frozen=True)
class Learner(Recipe):
    """Makes a model. A `monotonic` one obeys each feature's direction."""

    stops_early: ClassVar[bool] = False
    monotonic: ClassVar[bool] = False
    start_up: ClassVar[float] = 0.0
    """The seconds that a worker spends on imports before its first fit."""

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        raise NotImplementedError

    def most_rows(self, features: Sequence[Feature]) -> float:
        """How many rows one fit may be given, for the sake of memory."""
        return math.inf

    def suggest(self, trial: Any, brief: Brief) -> Proposal | None:
        """A variant drawn from an Optuna trial, to take about `brief.seconds`. None if there is nothing to tune."""
        return None

    def fit(self, rows: Rows, control: Control) -> Fitted:
        raise NotImplementedError
