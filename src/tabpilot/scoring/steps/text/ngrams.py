"""N-grams of words and characters. They are known only by their hashes, in training and in scoring alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.archive import Stored, require, require_array
from tabpilot.kernels import kernel
from tabpilot.scoring.steps.base import Form
from tabpilot.scoring.steps.text.readings import (
    ENTRY,
    Reading,
    joined_texts,
    offsets_of,
    pack,
    require_texts,
    split,
    texts_of,
)
from tabpilot.scoring.steps.text.words import Tokeniser

if TYPE_CHECKING:
    import polars as pl

HASH_BITS = 52
_SHIFT, _MIX, _HALF = np.uint64(64 - HASH_BITS), np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_SPACE, _BREAK = 32, 10
_CHUNK = 256
PADDING, UNKNOWN = 0, 1
"""The ids of `Tokens` that stand for no word of the vocabulary."""


@kernel
def _hash_grams(codes: np.ndarray, offsets: np.ndarray, words: bool, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """The hash of each n-gram up to `longest`, and each text's offset among them. A word is followed by a space."""
    units = np.empty(len(codes), np.uint64)
    hashes = np.empty(longest * ((codes == _SPACE).sum() if words else len(codes)), np.uint64)
    starts, made = np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        count, unit = 0, np.uint64(0)
        for code in codes[offsets[text] : offsets[text + 1]]:
            if not words:
                unit = np.uint64(code)
            elif code != _SPACE:
                unit = np.uint64(0) if code == _BREAK else (unit ^ (unit >> _HALF) ^ np.uint64(code)) * _MIX
                continue
            units[count], count, unit = unit, count + 1, np.uint64(0)
        for first in range(count):
            state = _MIX
            for place in range(first, min(first + longest, count)):
                if units[place] == 0:
                    break
                state = (state ^ (state >> _HALF) ^ units[place]) * _MIX
                hashes[made], made = state >> _SHIFT, made + 1
        starts[text + 1] = made
    return hashes[:made], starts


@kernel
def _lay_out(keys: np.ndarray, slots: np.ndarray, shift: np.uint64) -> None:
    """A hash table with linear probing: each slot holds a key's place, or -1."""
    for place in range(len(keys)):
        slot = np.int64(keys[place] >> shift)
        while slots[slot] >= 0:
            slot += 1
        slots[slot] = place


@kernel
def _find(hashes: np.ndarray, keys: np.ndarray, slots: np.ndarray, shift: np.uint64) -> np.ndarray:
    places = np.empty(len(hashes), np.int32)
    for i in range(len(hashes)):
        slot = np.int64(hashes[i] >> shift)
        while slots[slot] >= 0 and keys[slots[slot]] != hashes[i]:
            slot += 1
        places[i] = slots[slot]
    return places


@kernel
def _count(
    places: np.ndarray, offsets: np.ndarray, idf: np.ndarray, first: int, tfidf: bool, entries: np.ndarray
) -> np.ndarray:
    """Fill `entries` with each text's counts or, scaled to length 1, their TF-IDF. Gives the texts' offsets."""
    counts, starts, made = np.zeros(len(idf), np.int32), np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        for place in places[offsets[text] : offsets[text + 1]]:
            if place >= 0:
                entries[made]["index"] = place
                made += counts[place] == 0
                counts[place] += 1
        squares = 0.0
        for i in range(starts[text], made):
            index = entries[i]["index"]
            value = float(counts[index])
            if tfidf:
                value = (1 + np.log(value) if value > 1 else 1.0) * idf[index]
            entries[i]["index"], entries[i]["value"], counts[index] = first + index, value, 0
            squares += value * value
        if tfidf:
            for i in range(starts[text], made):
                entries[i]["value"] *= squares**-0.5
        starts[text + 1] = made
    return starts


@dataclass(frozen=True)
class Grams(Stored):
    """Which n-grams to take from a text: those of up to `longest` words or characters."""

    tokeniser: Tokeniser
    words: bool
    longest: int

    def check(self) -> None:
        require(1 <= self.longest <= 8, "the n-grams are too long or too short")

    def hashes(self, clean: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of texts that the tokeniser has cleaned, and each text's offset among them."""
        if self.words:
            return self.hash_spaced([" ".join([*self.tokeniser.cut(text), ""]) for text in clean])
        return self.hash_spaced([f" {text} " if text else "" for text in clean])

    def hash_spaced(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
        return _hash_grams(codes, offsets_of(texts), self.words, self.longest)


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored):
    """The hashes of the n-grams that count, each with its inverse document frequency."""

    grams: Grams
    keys: np.ndarray
    idf: np.ndarray

    def check(self) -> None:
        require_array(self.keys, "keys", np.uint64, None)
        require_array(self.idf, "idf", np.float32, len(self.keys))
        require(self.keys.max(initial=0) < 2**HASH_BITS, "a key is not a hash")

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.uint64]:
        bits = len(self.keys).bit_length() + 2
        slots, shift = np.full(2**bits + len(self.keys) + 1, -1, np.int32), np.uint64(HASH_BITS - bits)
        _lay_out(self.keys, slots, shift)
        return slots, shift

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each hash's place among the keys, or -1."""
        return _find(hashes, self.keys, *self._table)

    def count(self, clean: Sequence[str], first: int = 0, tfidf: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """A sparse row for each text, as entries and offsets. The keys are numbered from `first`."""
        hashes, offsets = self.grams.hashes(clean)
        entries = np.empty(len(hashes) + 1, ENTRY)
        offsets = _count(self.find(hashes), offsets, self.idf, first, tfidf, entries)
        return entries[: offsets[-1]], offsets


@dataclass(frozen=True, eq=False)
class NGrams(Reading):
    """One sparse row for all the text columns. Each column has its own `vocabularies`, which share a tokeniser."""

    vocabularies: tuple[tuple[Vocabulary, ...], ...]
    tfidf: bool = True

    def form(self, inputs: Sequence[Form]) -> Form:
        require_texts(inputs)
        require(len(inputs) == len(self.vocabularies) and all(self.vocabularies), "a column has no vocabulary")
        return "sparse"

    def apply(self, x: "pl.DataFrame") -> Any:
        columns, rows = [texts_of(column) for column in x.get_columns()], list[bytes]()
        for start in range(0, len(x), _CHUNK):
            parts, first = [], 0
            for texts, vocabularies in zip(columns, self.vocabularies, strict=True):
                clean = list(map(vocabularies[0].grams.tokeniser.clean, texts[start : start + _CHUNK]))
                for vocabulary in vocabularies:
                    entries, offsets = vocabulary.count(clean, first, self.tfidf)
                    parts.append(split(entries.view(np.uint64), offsets))
                    first += len(vocabulary.keys)
            rows += map(b"".join, zip(*parts, strict=True))
        return pack(rows)


@dataclass(frozen=True, eq=False)
class Tokens(Reading):
    """The ids of a row's `most` first words or characters, in order. A row with none has one unknown."""

    vocabulary: Vocabulary
    most: int

    def check(self) -> None:
        require(self.most > 0, "there is no room for a token")

    def form(self, inputs: Sequence[Form]) -> Form:
        require_texts(inputs)
        return "tokens"

    def apply(self, x: "pl.DataFrame") -> Any:
        grams = self.vocabulary.grams
        hashes, offsets = grams.hashes([grams.tokeniser.clean(text[: 16 * self.most]) for text in joined_texts(x)])
        ids = self.vocabulary.find(hashes) + np.int32(UNKNOWN + 1)
        return pack(row[: self.most] if len(row) else np.array([UNKNOWN], np.int32) for row in split(ids, offsets))
