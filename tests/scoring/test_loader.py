"""Whatever is done to a model's file, loading it gives a clear error or a model that scores safely."""

import copy
import pickle
import random
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
from damage import alter_arrays, alter_manifest, members, places, write_members
from hypothesis import given
from hypothesis.extra import numpy as arrays
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.archive import Stored, read_archive, write_archive
from tabpilot.scoring.feed import FeedWatch
from tabpilot.scoring.graph import Node
from tabpilot.scoring.steps import Custom, Forest
from tabpilot.scoring.steps.custom import Code, Source

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::tabpilot.TabpilotWarning")


@dataclass(frozen=True, eq=False)
class Boxed(Stored):
    array: np.ndarray


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tabpilot"


@pytest.fixture(params=[("every_step", "plain_rows"), ("every_text_step", "text_rows")], ids=["plain", "text"])
def made_up(request):
    """A model, and rows for it."""
    return map(request.getfixturevalue, request.param)


def outcome(path, rows):
    """Any other exception fails the test, and so would a crash."""
    try:
        model = tp.load(path)
    except tp.TabpilotError as error:
        assert str(path) in str(error) and len(str(error)) < 600
        return "refused"
    try:
        assert len(model.predict(rows[:30])) == 30 and model.predict_row(rows.row(0, named=True))
        assert repr(model) and FeedWatch(model)
    except tp.TabpilotError as error:
        assert re.search("lack columns|(network|tokenizer), which may be damaged", str(error))
    return "scored"


def with_step(model, kind, **changes):
    nodes = (replace(n, step=replace(n.step, **changes)) if isinstance(n.step, kind) else n for n in model.graph.nodes)
    return replace(model, graph=replace(model.graph, nodes=tuple(nodes)))


def test_saving_changes_no_prediction(made_up, path):
    model, rows = made_up
    model.save(path)
    assert_frame_equal(tp.load(path).predict(rows), model.predict(rows), check_exact=True)


DTYPES = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.unsigned_integer_dtypes()
DTYPES |= arrays.floating_dtypes(sizes=(32, 64))


@pytest.mark.parametrize("compress", [False, True])
@given(array=arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=20)))
def test_an_array_comes_back_bit_for_bit(tmp_path_factory, array, compress):
    path = tmp_path_factory.getbasetemp() / "array"
    for one in (array, array.T, np.resize(array, (300, 2))):
        write_archive(path, Boxed(one), compress=compress)
        back = read_archive(path, Boxed).array
        assert (back.dtype.name, back.shape, back.flags.writeable) == (one.dtype.name, one.shape, True)
        assert back.tobytes() == one.astype(back.dtype).tobytes()


def test_a_file_that_is_cut_short_or_has_a_bit_flipped(every_step, plain_rows, path):
    every_step.save(path)
    whole, rng, expected = path.read_bytes(), random.Random(0), every_step.predict(plain_rows[:30])
    for length in [0, 1, len(whole) - 1, *rng.sample(range(len(whole)), 50)]:
        path.write_bytes(whole[:length])
        assert outcome(path, plain_rows) == "refused"
    for at in [*range(50), *range(len(whole) - 150, len(whole)), *rng.sample(range(len(whole)), 100)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        if outcome(path, plain_rows) == "scored":  # Such as a member's date.
            assert tp.load(path).predict(plain_rows[:30]).equals(expected)


@pytest.mark.parametrize("compress", [False, True])
def test_an_altered_manifest(made_up, path, compress):
    model, rows = made_up
    write_archive(path, model, compress=compress)
    outcomes = Counter(outcome(path, rows) for _ in alter_manifest(path, 500, compress))
    assert outcomes["refused"] > 300 and outcomes["scored"] > 10


def test_altered_arrays(every_step, plain_rows, path):
    write_archive(path, every_step, compress=False)
    outcomes = Counter(outcome(path, plain_rows) for _ in alter_arrays(path, 3))
    assert outcomes["refused"] > 100 and outcomes["scored"] > 100


def test_altered_arrays_of_text_steps(every_text_step, text_rows, path):
    """A vocabulary's keys, weights, and the bytes of networks and tokenizers."""
    write_archive(path, every_text_step, compress=False)
    (manifest, original), rng, outcomes = members(path), random.Random(0), Counter()
    for start, end in [node["bytes"] for node, key in places(manifest) if key == "bytes"] * 8:
        content = bytearray(original)
        content[rng.randrange(start, end)] = rng.choice([0, 1, 127, 255])
        write_members(path, manifest, content)
        outcomes[outcome(path, text_rows)] += 1
    assert outcomes["refused"] and outcomes["scored"] > 100


def test_a_step_that_is_wired_to_the_wrong_reading(every_text_step, text_rows, path):
    nodes, outcomes = every_text_step.graph.nodes, Counter()
    for place, node in enumerate(nodes):
        for name in ["body", "number", *(earlier.outputs[0] for earlier in nodes[:place])]:
            for inputs in {(name, *node.inputs[1:]), (*node.inputs[:-1], name)}:
                rewired = (*nodes[:place], replace(node, inputs=inputs), *nodes[place + 1 :])
                replace(every_text_step, graph=replace(every_text_step.graph, nodes=rewired)).save(path)
                outcomes[outcome(path, text_rows)] += 1
    assert outcomes["refused"] > 50 and outcomes["scored"] > 10


@pytest.mark.parametrize(
    ("field", "place", "value", "complaint"),
    [
        ("feature", 0, 9, "an index in feature is out of range"),
        ("feature", 0, -1, "an index in feature is out of range"),
        ("outputs", 0, 3, "an index in outputs is out of range"),
        ("category_set", 0, 5, "an index in category_set is out of range"),
        ("children", (1, 0), 1, "do not form trees"),
        ("children", (1, 0), 0, "do not form trees"),
        ("children", (0, 0), 2, "do not form trees"),
        ("children", (2, 1), -5, "do not form trees"),
        ("threshold", 0, np.nan, "not a number"),
    ],
)
def test_a_forest_that_would_leave_its_arrays_or_loop(every_step, path, field, place, value, complaint):
    array = next(getattr(n.step, field) for n in every_step.graph.nodes if isinstance(n.step, Forest)).copy()
    array[place] = value
    with_step(every_step, Forest, **{field: array}).save(path)
    with pytest.raises(tp.TabpilotError, match=f"damaged.*Forest.*{complaint}"):
        tp.load(path)


def test_a_graph_with_a_cycle(every_step, path):
    replace(every_step, graph=replace(every_step.graph, nodes=every_step.graph.nodes[::-1])).save(path)
    with pytest.raises(tp.TabpilotError, match="nothing before it gives"):
        tp.load(path)


def array_of(*shape):
    return {
        "format": 1,
        "content": {"$": "array", "dtype": "float32", "shape": shape, "by_column": False, "planes": []},
    }


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (array_of(10**9), "arrays pass 200 MB"),
        (array_of(0, 10**12), "more than 2,147,483,647 values"),
        ('{"format": 1, "content": ' + "[" * 100 + "]" * 100 + "}", "nest more than 40 deep"),
        ("[" * 100_000, "recursion|Stack overflow"),
        (" " * 9_000_000, "manifest.json passes 8.0 MB"),
    ],
    ids=["large", "empty but wide", "deep", "very deep", "long"],
)
def test_a_file_past_a_limit(path, manifest, complaint):
    write_members(path, manifest)
    with pytest.raises(tp.TabpilotError, match=complaint):
        tp.load(path)


def test_what_compresses_like_a_bomb_is_saved_so_that_it_loads(path, monkeypatch):
    monkeypatch.setattr("tabpilot.archive.zipped.arrays_limit", lambda size: 200 * size)
    write_archive(path, Boxed(np.zeros(10**6, bool)))
    assert read_archive(path, Boxed).array.shape == (10**6,)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_code_in_a_file_is_not_run_without_trust(every_step, plain_rows, path):
    sprung = path.with_name("sprung")
    source = Source("trap.py", f"open({str(sprung)!r}, 'w')")
    step = Custom(Code("trap", np.frombuffer(pickle.dumps(Trap(sprung)), np.uint8), source), np.array([0]), False)
    nodes = (*every_step.graph.nodes[:-1], Node(step, ("a",), ("value",)))
    replace(every_step, graph=replace(every_step.graph, nodes=nodes)).save(path)
    with pytest.raises(tp.TabpilotError, match="trust=True"):
        tp.load(path)
    original, content = members(path)
    for disguise in ({"runs_code": False}, {"$": "dict"}, {"$": "Source"}):
        manifest = copy.deepcopy(original)
        manifest["content"]["graph"]["nodes"][-1]["step"]["code"] |= disguise
        write_members(path, manifest, content)
        assert outcome(path, plain_rows) == "refused"
    assert not sprung.exists()
