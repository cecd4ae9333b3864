"""Compressed files, unpacked a block at a time so that one past the limit is refused early."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import mkstemp
from typing import IO, Any

from tabpilot.data.limits import check_unpacked


def _open_zstd(path: Path) -> Any:
    import pyarrow

    return pyarrow.input_stream(path, compression="zstd")


STREAMS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
    **{b"BZh%d1AY&" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
"""By the bytes that the file starts with."""


def unpack_stream(stream: IO[bytes], name: str, packed: int, scratch: Path) -> Path:
    handle, path = mkstemp(dir=scratch)
    with stream, open(handle, "wb") as file:
        while block := stream.read(1 << 22):
            file.write(block)
            check_unpacked(name, packed, file.tell())
    return Path(path)


def is_workbook(path: Path, name: str) -> bool:
    """Whether a zip file is one. Either way, it is refused if it would unpack to too much."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(name, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def unpack_zip(path: Path, name: str, choose: Callable[[list[Any]], list[Any]], scratch: Path) -> dict[str, Path]:
    """The members that `choose` picks, by name. Their names are never used as paths."""
    with zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(member.filename): member for member in archive.infolist() if not member.is_dir()}
        return {
            f"{name}/{member}": unpack_stream(archive.open(members[member]), name, path.stat().st_size, scratch)
            for member in choose(list(members))
        }
