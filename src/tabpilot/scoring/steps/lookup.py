"""Steps that look values up by one or more key columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabpilot.archive import Stored, require, require_array
from tabpilot.kernels import kernel
from tabpilot.scoring.steps.base import Block, Step, by_feature


@kernel
def _hash_keys(x: np.ndarray, starts: np.ndarray, arities: np.ndarray, first_salt: int) -> np.ndarray:
    """64 bits for each table's key in each row, never zero. Missing is a key value like any other."""
    hashes = np.empty((len(starts), x.shape[1]), np.uint64)
    for table in range(len(starts)):
        for row in range(x.shape[1]):
            h = np.uint64(first_salt + table + 1) << np.uint64(32)
            for column in range(starts[table], starts[table] + arities[table]):
                value = x[column, row]
                h ^= np.float32(value + np.float32(0) if value == value else np.inf).view(np.uint32)
                h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                h ^= h >> np.uint64(31)
            hashes[table, row] = h | np.uint64(1 << 63)
    return hashes


@kernel
def _probe(slots: np.ndarray, places: np.ndarray, hashes: np.ndarray, insert: bool) -> np.ndarray:
    """Each hash's place in an open-addressed table, or -1. With `insert`, a new hash takes the next place."""
    found = np.empty(len(hashes), np.int32)
    mask, count = np.uint64(len(slots) - 1), 0
    for i in range(len(hashes)):
        slot = hashes[i] & mask
        while slots[slot] != 0 and slots[slot] != hashes[i]:
            slot = (slot + np.uint64(1)) & mask
        if insert and slots[slot] == 0:
            slots[slot], places[slot] = hashes[i], count
            count += 1
        found[i] = places[slot]
    return found


def _empty_index(keys: int) -> tuple[np.ndarray, np.ndarray]:
    size = 1 << (3 * keys // 2 + 1).bit_length()
    return np.zeros(size, np.uint64), np.full(size, -1, np.int32)


def _hash_rows(keys: Block, salt: int = 0) -> np.ndarray:
    return _hash_keys(by_feature(keys), np.zeros(1, np.int64), np.array([keys.shape[1]], np.int64), salt)[0]


def number_rows(keys: Block) -> np.ndarray:
    """Number the distinct rows of a block from 0, in order of first appearance."""
    return _probe(*_empty_index(len(keys)), _hash_rows(keys), True)


@dataclass(frozen=True, eq=False)
class LookupTable(Stored):
    """`values[i]` for the row `keys[i]`, and `default` for any other.

    A `relative` table reads one more input after its keys, and gives that input less the value.
    """

    keys: np.ndarray
    values: np.ndarray
    default: np.ndarray
    relative: bool = False

    def check(self) -> None:
        require_array(self.keys, "keys", np.floating, None, None)
        require_array(self.default, "default", np.floating, None)
        require_array(self.values, "values", np.floating, len(self.keys), len(self.default))
        require(self.keys.shape[1] and len(self.default), "there are no keys or no values")


@dataclass(frozen=True, eq=False)
class Lookup(Step):
    tables: tuple[LookupTable, ...]

    def width(self, inputs: int) -> int:
        require(0 < inputs == sum(t.keys.shape[1] + t.relative for t in self.tables), "the keys do not match them")
        return sum(len(table.default) for table in self.tables)

    @cached_property
    def _index(self) -> "_Index":
        return _Index(self.tables)

    def apply(self, x: Block) -> Block:
        return self._index.find(by_feature(x)).T

    @classmethod
    def side_by_side(cls, steps: Sequence["Lookup"]) -> Step:
        return cls(tuple(table for step in steps for table in step.tables))


class _Index:
    """All of a lookup's tables in one hash table, so that a row costs the same few calls however many there are."""

    def __init__(self, tables: Sequence[LookupTable]) -> None:
        self.arities = np.array([table.keys.shape[1] for table in tables], np.int64)
        relative = np.array([table.relative for table in tables])
        self.starts = np.cumsum(self.arities + relative) - self.arities - relative
        hashes = np.concatenate([_hash_rows(table.keys, salt) for salt, table in enumerate(tables)])
        self.slots, self.places = _empty_index(len(hashes))
        _probe(self.slots, self.places, hashes, True)

        # Each output's values lie end to end, each run after its default.
        runs = [np.append(t.default[k], t.values[:, k]) for t in tables for k in range(len(t.default))]
        self.values = np.concatenate(runs).astype(np.float32)
        self.defaults = np.cumsum([0, *map(len, runs[:-1])])[:, None]
        self.owners = np.repeat(np.arange(len(tables)), [len(table.default) for table in tables])
        self.first_places = np.cumsum([0, *(len(table.keys) for table in tables[:-1])])[self.owners, None]
        self.relative = np.flatnonzero(relative[self.owners])
        self.minuends = (self.starts + self.arities)[self.owners[self.relative]]

    def find(self, x: np.ndarray) -> np.ndarray:
        hashes = _hash_keys(x, self.starts, self.arities, 0)
        places = _probe(self.slots, self.places, hashes.ravel(), False).reshape(hashes.shape)[self.owners]
        out = self.values[self.defaults + np.maximum(places - self.first_places + 1, 0)]
        if len(self.relative):
            out[self.relative] = x[self.minuends] - out[self.relative]
        return out
