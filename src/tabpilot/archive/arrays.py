"""Arrays as bytes, with nothing lost.

Whole numbers take the narrowest type that holds them, truths take a bit, and floats that repeat become places in a
list of their values. What is left is split into planes, one for each byte of a value, since a plane of exponents
deflates well and a plane of last digits does not deflate at all.
"""

import math
import zlib
from typing import Any

import numpy as np

from tabpilot.archive.stored import require

_DTYPES = ("bool", "float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_FEWEST_BYTES, _SAMPLE = 128, 8192
MOST_VALUES, MOST_DIMENSIONS = 2**31 - 1, 4


class Packer:
    """Describes each array for the manifest, and adds its bytes to `parts`."""

    def __init__(self, compress: bool) -> None:
        self.compress = compress
        self.parts: list[Any] = []
        self.size = self.unpacked = 0

    def pack(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.name not in _DTYPES or array.ndim > MOST_DIMENSIONS:
            raise TypeError(f"An archive cannot hold an array of {array.dtype} with the shape {array.shape}.")
        self.unpacked += array.nbytes
        packs = self.compress and array.nbytes >= _FEWEST_BYTES
        by_column = array.ndim == 2 and (packs or not array.flags.c_contiguous)
        flat = array.ravel("F" if by_column else "C").astype(array.dtype.newbyteorder("<"), copy=False)
        described = {"dtype": array.dtype.name, "shape": array.shape, "by_column": by_column}
        return described | (self._coded(flat) if packs else {"bytes": self._add(flat.view(np.uint8))})

    def _coded(self, flat: np.ndarray) -> dict[str, Any]:
        if flat.dtype.kind == "b":
            return {"bits": self._planes(np.packbits(flat))}
        if flat.dtype.kind != "f":
            narrow = _narrowed(flat)
            return {"narrow": narrow.dtype.name, "planes": self._planes(narrow)}
        patterns = flat.view(f"<u{flat.itemsize}")  # As bits, -0.0 and each NaN stay what they are.
        ordered = np.sort(patterns)
        if 3 * np.count_nonzero(ordered[1:] != ordered[:-1]) > len(flat):
            return {"planes": self._planes(flat)}
        values, places = np.unique(patterns, return_inverse=True)
        return {"distinct": len(values), "planes": self._planes(values), "places": self._coded(places)}

    def _planes(self, flat: np.ndarray) -> list[tuple[int, int]]:
        return [self._add(_deflate(plane.tobytes())) for plane in flat.view(np.uint8).reshape(len(flat), -1).T]

    def _add(self, part: Any) -> tuple[int, int]:
        self.parts.append(part)
        self.size += len(part)
        return self.size - len(part), self.size


def _narrowed(flat: np.ndarray) -> np.ndarray:
    low, high = int(flat.min()), int(flat.max())
    dtype = np.min_scalar_type(high if low >= 0 else min(low, ~high))
    return flat.astype(dtype.newbyteorder("<"))


def _deflate(plane: bytes) -> bytes:
    """In whichever way suits a sample: by its runs and letter counts alone, by repeats too, or not at all."""

    def deflate(content: bytes, level: int, strategy: int) -> bytes:
        stream = zlib.compressobj(level, wbits=-15, strategy=strategy)
        return stream.compress(content) + stream.flush()

    sample = plane[max(0, len(plane) - _SAMPLE) // 2 :][:_SAMPLE]
    by_runs = deflate(sample, 1, zlib.Z_RLE)
    if len(by_runs) > 0.98 * len(sample):
        return deflate(plane, 0, zlib.Z_DEFAULT_STRATEGY)
    repeats = len(deflate(sample, 4, zlib.Z_DEFAULT_STRATEGY)) < 1.03 * len(by_runs)
    return deflate(plane, 4, zlib.Z_DEFAULT_STRATEGY) if repeats else deflate(plane, 1, zlib.Z_RLE)


class Unpacker:
    """Makes arrays from what `Packer` wrote. It allocates nothing for one that would pass `limit` bytes in all."""

    def __init__(self, content: bytes, limit: int) -> None:
        self.content, self.limit, self.unpacked = memoryview(content), limit, 0

    def unpack(self, described: dict[str, Any]) -> np.ndarray:
        dtype, shape = _dtype(described["dtype"]), described["shape"]
        require(len(shape) <= MOST_DIMENSIONS and all(type(n) is int and n >= 0 for n in shape), "a shape is wrong")
        room = math.prod(max(n, 1) for n in shape)  # An empty array's other lengths still size what is made from it.
        self.unpacked += room * dtype.itemsize
        require(room <= MOST_VALUES, f"an array has more than {MOST_VALUES:,} values, which is the limit")
        require(self.unpacked <= self.limit, f"its arrays pass {self.limit / 1e6:,.0f} MB, the limit for its size")
        order: Any = "F" if described["by_column"] else "C"
        if "bytes" in described:
            flat = np.frombuffer(self._span(described["bytes"]), np.uint8 if dtype.kind == "b" else dtype)
            return flat.astype(dtype.name).reshape(shape, order=order)
        flat = self._decoded(described, dtype, math.prod(shape))
        return flat.reshape(shape, order=order).astype(dtype.name, order="C", copy=False)

    def _decoded(self, coded: dict[str, Any], dtype: np.dtype, count: int) -> np.ndarray:
        if "bits" in coded:
            return np.unpackbits(self._joined(coded["bits"], _dtype("uint8"), -(-count // 8)), count=count)
        if "distinct" in coded:
            require(0 < coded["distinct"] <= count, "an array has more distinct values than values")
            places = self._joined(coded["places"]["planes"], _dtype(coded["places"]["narrow"]), count)
            return self._joined(coded["planes"], dtype, coded["distinct"]).take(places)
        return self._joined(coded["planes"], _dtype(coded["narrow"]) if "narrow" in coded else dtype, count)

    def _joined(self, spans: list[Any], dtype: np.dtype, count: int) -> np.ndarray:
        require(len(spans) == dtype.itemsize and dtype.kind != "b", "an array's planes do not match its type")
        joined = np.empty((count, dtype.itemsize), np.uint8)
        for byte, span in enumerate(spans):
            plane = zlib.decompressobj(-15).decompress(self._span(span), count + 1)
            require(len(plane) == count, "an array's bytes do not match its shape")
            joined[:, byte] = np.frombuffer(plane, np.uint8)
        return joined.view(dtype).ravel()

    def _span(self, span: list[int]) -> memoryview:
        start, end = span
        require(0 <= start <= end <= len(self.content), "an array lies outside the file")
        return self.content[start:end]


def _dtype(name: str) -> np.dtype:
    require(name in _DTYPES, "an array's type is unknown")
    return np.dtype(name).newbyteorder("<")
