"""A table in parts, so that a file of any size can be gone through several times in constant memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

import polars as pl

from tabpilot.errors import TabpilotError

_CELL_BYTES, _FEWEST_ROWS = 16, 100
_UNCOMPRESSED_BYTES = 500_000_000


@dataclass(frozen=True)
class Parting:
    """Parts of about `size` bytes, kept in the folder `scratch`. With no `size`, a file is one part, in memory."""

    scratch: Path
    size: int | None = None

    def rows(self, width: int) -> int | None:
        return self.size and max(_FEWEST_ROWS, self.size // (_CELL_BYTES * max(width, 1)))

    def keep(self, parts: Iterable[pl.DataFrame]) -> Sequence[pl.DataFrame]:
        return Spool(parts, self.scratch) if self.size else list(parts)

    def blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        """The rest of a file, in whole lines."""
        while block := file.read(self.size):  # type: ignore[arg-type]
            yield block + file.readline()

    def collect(self, scan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        if not self.size:
            yield scan.collect()
            return
        yield scan.clear().collect()
        yield from scan.collect_batches(chunk_size=self.rows(len(scan.collect_schema())))


class Spool(Sequence[pl.DataFrame]):
    """All parts but the last wait on disk. Compressing them trebles the work, so it starts only once they are many."""

    def __init__(self, parts: Iterable[pl.DataFrame], scratch: Path) -> None:
        self._folder, self._count, self._bytes = Path(mkdtemp(dir=scratch)), 0, 0
        for part in parts:
            if self._count:
                self._put_aside()
            self._last: pl.DataFrame = part
            self._count += 1

    def _put_aside(self) -> None:
        path = self._folder / str(self._count - 1)
        try:
            self._last.write_ipc(path, compression="lz4" if self._bytes > _UNCOMPRESSED_BYTES else "uncompressed")
            self._bytes += path.stat().st_size
        except (OSError, pl.exceptions.PolarsError) as error:
            raise TabpilotError(f"Cannot write to {self._folder}: {error}. Set TMPDIR to a disk with room.") from error

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self.read(range(self._count)[index])

    def read(self, index: int, columns: list[str] | None = None) -> pl.DataFrame:
        """One part, or just some `columns` of it, in that order."""
        last = index == self._count - 1
        part = self._last.lazy() if last else pl.scan_ipc(self._folder / str(index), glob=False)
        return (part.select(pl.selectors.by_name(columns)) if columns else part).collect()
