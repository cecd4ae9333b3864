from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from tables import awkward_block

from tabpilot.builtin.models.trees import Tree, forest_of
from tabpilot.builtin.text.graphs import GraphWriter
from tabpilot.builtin.text.vocabulary import learn_vocabulary
from tabpilot.data.example import tickets
from tabpilot.data.schema import CategoryColumn, DateColumn, NumberColumn, Schema, TextColumn
from tabpilot.metrics.score import Score
from tabpilot.scoring import steps as s
from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.model import Head, Model
from tabpilot.scoring.sketches import Sketches
from tabpilot.scoring.steps import text as t
from tabpilot.tasks.classification import Binary, Multiclass
from tabpilot.tasks.regression import Regression
from tabpilot.tasks.tags import Tags


def random_forest(rng, inputs, outputs):
    """Trees of three splits, some of them on the category at input 3."""
    left, right = np.array([1, 3, 5, -1, -1, -1, -1]), np.array([2, 4, 6, -1, -1, -1, -1])

    def tree(output):
        tests = rng.integers(inputs, size=7), rng.normal(size=7), rng.random(7) < 0.5
        return Tree(left, right, *tests, rng.normal(size=(7, 1)), output)

    forest = forest_of([tree(number % outputs) for number in range(30)], np.zeros(outputs), "softmax")
    sets = np.where(forest.feature == 3, rng.integers(5, size=90), -1).astype(np.int32)
    return s.Forest(**forest.__getstate__() | {"category_set": sets, "members": rng.random((5, 32)) < 0.5})


@pytest.fixture(scope="session")
def plain_rows():
    x = awkward_block(2500, seed=3, levels=6)
    table = pl.DataFrame(x.astype(float), ["a", "b", "c", "kind"], orient="row").fill_nan(None)
    day = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) % 300)
    return table.with_columns(pl.col("a", "c").round(2), kind="k" + pl.col("kind").cast(int).cast(str), day=day)


@pytest.fixture(scope="session")
def every_step(plain_rows):
    """A made-up model with each kind of built-in step, three classes and a number to predict."""
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.normal(size=shape).astype(np.float32)

    def names(stem, count):
        return tuple(f"{stem}{i}" for i in range(count))

    def network(*widths):
        weights = tuple(floats(*shape) / 3 for shape in pairwise(widths))
        return s.Network(weights, tuple(map(floats, widths[1:])), "softmax")

    levels = CategoryColumn("kind", names("k", 6))
    schema = Schema((*map(NumberColumn, "abc"), levels, DateColumn("day", "month-first")))
    keys = np.float32([[kind, b] for kind in range(6) for b in range(-3, 4)])
    features = ("a", "b", "c", "kind", "ratio", "bin", "looked", "part3", "summary0")
    basis = s.Basis(np.arange(9, dtype=np.int32), np.arange(9, dtype=np.int8) % 4, floats(9).round(), np.ones(9))
    curves = s.Curves(np.sort(floats(3, 40)), floats(3, 41, 5))
    networks = tuple(s.Chain((s.Select(np.array([0, 2, 4])), curves, network(15, 40, 3))) for _ in range(2))
    members = (*names("forest", 3), *names("network", 3), *names("kernel", 3))
    nodes = (
        Node(s.Arithmetic("/"), ("a", "b"), ("ratio",)),
        Node(s.Bins(np.sort(floats(5))), ("c",), ("bin",)),
        Node(s.Lookup((s.LookupTable(keys, floats(42, 1), floats(1), True),)), ("kind", "b", "a"), ("looked",)),
        Node(s.Calendar(), ("day",), names("part", 5)),
        Node(s.RowSummary(), ("a", "b", "c"), names("summary", 6)),
        Node(random_forest(rng, 9, 3), features, names("forest", 3)),
        Node(s.Mean(networks), features, names("network", 3)),
        Node(s.Chain((basis, s.Distances(floats(35, 9), 1), network(35, 3))), features, names("kernel", 3)),
        Node(s.Blend(np.float32([0.5, 0.3, 0.2])), members, names("p", 3)),
        Node(s.Network.linear(np.float32([[1], [0.01]]), floats(1)), ("a", "part4"), ("value",)),
    )
    tasks = Multiclass("y", (1, 2, 3), ("1", "2", "3"), 1.2), Regression("z")
    heads = tuple(Head(task, Score("logloss", 1, 0, 2, 3, 9), np.ones(task.width)) for task in tasks)
    sketches = Sketches.of(schema, schema.encode(plain_rows).block, schema.features)
    graph = Graph(nodes, (*names("p", 3), "value"))
    return Model(schema, graph, heads, label_types={"y": "Int8"}, about={"id": "made-up"}, sketches=sketches)


@pytest.fixture(scope="session")
def text_rows():
    return tickets(30).select("subject", "body", number="ticket_id")


@pytest.fixture(scope="session")
def every_text_step(text_rows):
    """A made-up model with each kind of step that reads text, and two tags to predict."""
    tokenizers = pytest.importorskip("tokenizers")
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.normal(size=shape).astype(np.float32)

    def vocabulary(words, longest, **options):
        grams = t.Grams(t.Tokeniser(**options), words, longest)
        return learn_vocabulary(grams, list(map(grams.tokeniser.clean, text_rows["body"])), 20)

    def network(width):
        writer = GraphWriter()
        return writer.finish(writer.op("ReduceMean", writer.embed(floats(22, width)), axes=[1], keepdims=0), width)

    pieces = {piece: i for i, piece in enumerate(["[UNK]", "[CLS]", "[SEP]", "my", "order", "is"])}
    subwords = t.Subwords(np.frombuffer(tokenizers.BertWordPieceTokenizer(pieces).to_str().encode(), np.uint8), 16)
    stems = vocabulary(True, 2, sentences=True, stop_words=("my",), roots="stems", language="en")
    readings = {
        "ngrams": t.NGrams(((stems, vocabulary(False, 3)), (vocabulary(True, 1),))),
        "vectors": t.MeanVectors(vocabulary(True, 1), floats(20, 3)),
        "embeddings": t.Embeddings(subwords, network(4)),
        "tokens": t.Tokens(vocabulary(True, 1), 10),
        "subwords": subwords,
    }
    weights = floats(60, 2), floats(6, 2), floats(8, 2), floats(5, 2)
    linear = t.TextLinear(weights, (True, False, False, False), floats(2), "sigmoid")
    networks = s.Mean(tuple(t.SequenceModel(network(1), "sigmoid") for _ in range(2)))
    nodes = (
        *(Node(step, ("subject", "body"), (name,)) for name, step in readings.items()),
        Node(t.Packed(s.Network.linear(floats(1, 5), floats(5))), ("number",), ("packed",)),
        Node(linear, ("ngrams", "vectors", "embeddings", "packed"), ("a0", "b0")),
        Node(networks, ("tokens",), ("a1",)),
        Node(t.SequenceModel(network(1), "sigmoid"), ("subwords",), ("b1",)),
        Node(s.Blend(np.float32([0.5, 0.5])), ("a0", "b0", "a1", "b1"), ("a", "b")),
    )
    schema = Schema((TextColumn("subject"), TextColumn("body"), NumberColumn("number")))
    tasks = (Binary(f"y.{tag}", (False, True), ("False", "True")) for tag in "ab")
    heads = tuple(Head(task, Score("auc", 1, 0, 2, 3, 9), np.ones(1)) for task in tasks)
    return Model(schema, Graph(nodes, ("a", "b")), heads, Tags("y", ("a", "b")), about={"id": "made-up"})
