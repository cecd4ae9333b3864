"""Choosing the n-grams that a model may know."""

from collections.abc import Sequence

import numpy as np

from tabpilot.scoring.steps.text import Grams, Vocabulary
from tabpilot.splits.folds import spaced

LEAST_ROWS = 5
"""An n-gram in fewer training rows is not kept, even as a hash, which a guess could be checked against."""
_MOST_CHARACTERS = 2e7
_CHUNK_BITS = 10


def spread_sample(texts: Sequence[str]) -> Sequence[str]:
    """As many texts as a vocabulary needs."""
    parts = int(sum(map(len, texts)) // _MOST_CHARACTERS) + 1
    return [texts[i] for i in spaced(len(texts), len(texts) // parts + 1)]


def learn_vocabulary(grams: Grams, clean: Sequence[str], most: int) -> Vocabulary:
    """Up to `most` n-grams, commonest first, so that the weights most often read lie together."""
    found, size = [], 2**_CHUNK_BITS
    for start in range(0, len(clean), size):
        hashes, offsets = grams.hashes(clean[start : start + size])
        row = np.repeat(np.arange(len(offsets) - 1, dtype=np.uint64), np.diff(offsets))
        pairs = np.sort(hashes << _CHUNK_BITS | row)
        pairs = np.concatenate([pairs[:1], pairs[1:][pairs[1:] != pairs[:-1]]])
        found.append(np.unique(pairs >> _CHUNK_BITS, return_counts=True))
    keys, places = np.unique(np.concatenate([keys for keys, _ in found]), return_inverse=True)
    rows = np.bincount(places, np.concatenate([counts for _, counts in found]))
    kept = np.argsort(-rows, kind="stable")[: min(most, int((rows >= LEAST_ROWS).sum()))]
    return Vocabulary(grams, keys[kept], inverse_frequency(rows[kept], len(clean)))


def inverse_frequency(rows: np.ndarray, total: int) -> np.ndarray:
    return (1 + np.log((1 + total) / (1 + rows))).astype(np.float32)
