"""Ways of altering a model's file that leave its checksums right."""

import copy
import json
import random
import zipfile

import numpy as np

ODD = [None, True, -1, 0, 1, 2, 7, 2**31, 10**12, 10**400, 0.5, float("nan"), "", "a", "\ud800", "^a$", [], [0], {}]
ODD += ["int8", "int64", "float64", "object", "Step", "Column", "Task", "Classification", "Binary", "Bins", "Source"]


def members(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json")), archive.read("arrays.bin")


def write_members(path, manifest, content=b""):
    """With checksums that are right."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", manifest if isinstance(manifest, str) else json.dumps(manifest))
        archive.writestr("arrays.bin", content, zipfile.ZIP_STORED)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 12)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def alter_manifest(path, times, seed):
    """Rewrite the file with one change to its manifest, and yield, so many times."""
    (original, content), rng = members(path), random.Random(seed)
    for _ in range(times):
        manifest = copy.deepcopy(original)
        (node, key), (other, other_key) = rng.sample(list(places(manifest)), 2)
        change = rng.randrange(5)
        if change == 0:
            del node[key]
        elif change == 1:
            node[key] = copy.deepcopy(other[other_key])
        else:
            node[key] = node[key] + rng.choice([-1, 1]) if change == 2 and type(node[key]) is int else rng.choice(ODD)
        write_members(path, manifest, content)
        yield


def alter_arrays(path, rounds):
    """Rewrite an uncompressed file with one odd value in an array, and yield. Each round reaches every array."""
    (manifest, original), rng = members(path), random.Random(0)
    described = [node for node, key in places(manifest) if key == "bytes" and node[key][0] < node[key][1]]
    for one in [*described, *(one for one in described * 8 if "int" in one["dtype"])] * rounds:
        content, (start, end) = bytearray(original), one["bytes"]
        values = np.frombuffer(
            content, one["dtype"], offset=start, count=(end - start) // np.dtype(one["dtype"]).itemsize
        )
        odd = (
            [np.nan, np.inf, -np.inf, 3e38, -1]
            if "float" in one["dtype"]
            else [-(2**31), -5, -1, 0, 1, 3, 9, 2**31 - 1]
        )
        values[rng.randrange(len(values))] = np.array(rng.choice(odd)).astype(values.dtype)
        write_members(path, manifest, content)
        yield
