"""The step contract."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from tabpilot.archive import Stored, array_bytes, require

Block = np.ndarray
"""A float32 array of (rows, features), with NaN for missing. Column-major order is the fast one."""
Form = Literal["number", "text", "sparse", "tokens"] | int
"""What a feature holds for each row. The last three are readings, and a whole number is a dense one's width."""
MOST_WIDTH = 1_000_000
_PART_ROWS = 8_000


def by_feature(block: Block) -> np.ndarray:
    """The same values as a contiguous (features, rows) array, which is what kernels take."""
    return np.ascontiguousarray(block.T, np.float32)


class Step(Stored):
    """A frozen record of plain data that turns one block into another. No row's result depends on another row."""

    reads_table: ClassVar[bool] = False
    """Whether `apply` takes a polars table of the parsed columns, in place of a block."""
    gives_reading: ClassVar[bool] = False
    """Whether `apply` gives one column for that table, in place of a block."""
    microseconds_a_megabyte: ClassVar[float] = 7
    """What a row of a batch takes, by the size of the step."""

    def apply(self, x: Any) -> Block:
        raise NotImplementedError

    def width(self, inputs: int) -> int | None:
        """How many outputs so many inputs give, or None if only running it tells. `require`s that the inputs suit."""
        return None

    def form(self, inputs: Sequence[Form]) -> Form:
        """The form of its outputs. `require`s that it can read inputs of these forms."""
        require({"number", "text"}.issuperset(inputs), "a step gets a reading that it cannot read")
        return "number"

    def reads(self) -> np.ndarray | None:
        """The positions of the inputs that matter, or None for all. The others need not be computed."""
        return None

    def cost(self) -> float:
        """Microseconds for each row of a batch, plus two for each megabyte. Counted, so that runs repeat exactly."""
        return (self.microseconds_a_megabyte + 2) * array_bytes(self) / 1e6

    @classmethod
    def side_by_side(cls, steps: Sequence[Any]) -> "Step | None":
        """One step that does the work of several, with their inputs and outputs end to end, if there is one."""
        return None

    @classmethod
    def mean(cls, steps: Sequence[Any]) -> "Step | None":
        """One step that averages several with the same inputs, if there is a faster one than `Mean`."""
        return None


def apply_in_parts(step: Step, x: Any) -> Block:
    """`step.apply(x)`, whose working arrays can be many times the size of `x`, with those kept small."""
    first = step.apply(x[:_PART_ROWS])
    block = np.empty((len(x), first.shape[1]), np.float32, order="F")
    block[:_PART_ROWS] = first
    for start in range(_PART_ROWS, len(x), _PART_ROWS):
        block[start : start + _PART_ROWS] = step.apply(x[start : start + _PART_ROWS])
    return block


def checked_width(step: Step, inputs: int) -> int | None:
    try:
        width = step.width(inputs)
        require(width is None or width <= MOST_WIDTH, f"there are more than {MOST_WIDTH:,} outputs")
    except ValueError as error:
        raise ValueError(f"for a {type(step).__name__} of {inputs:,} inputs, {error}") from error
    return width
