"""Derived features, kept so that each is computed once."""

import hashlib
import shutil
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tabpilot.files import replacing
from tabpilot.scoring.steps import Block

_MEMORY_BYTES, _SPARE_DISK_BYTES = 120e6, 2e9


@dataclass
class BlockCache:
    """With a `folder`, blocks are files that all workers share. Otherwise the latest are kept in memory."""

    folder: Path | None = None
    _kept: dict[Hashable, Block] = field(default_factory=dict)

    def get(self, key: Hashable, compute: Callable[[], Block]) -> Block:
        if self.folder:
            path = self.folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npy"
            if path.exists():
                return np.load(path, mmap_mode="r")
            self.folder.mkdir(exist_ok=True)
            if shutil.disk_usage(self.folder).free > _SPARE_DISK_BYTES:
                return _write(path, compute())
        block = self._kept.pop(key, None)
        if block is None:
            block = compute()
            while self._kept and sum(kept.nbytes for kept in self._kept.values()) > _MEMORY_BYTES:
                del self._kept[next(iter(self._kept))]
        self._kept[key] = block
        return block


def _write(path: Path, block: Block) -> Block:
    with replacing(path) as scratch:
        np.save(scratch, block)
    return block
