"""An encoder of the BERT family as an int8 ONNX graph, written straight from its weights.

That takes a second and needs no PyTorch, where exporting and then quantising takes a minute and needs both.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tabpilot.builtin.text.graphs import GraphWriter

Weights = Mapping[str, np.ndarray]
FIRST_POSITION = {"bert": 0, "distilbert": 0, "roberta": 2, "xlm-roberta": 2, "camembert": 2, "mpnet": 2}
"""The kinds of encoder that can be read, each with the position that it gives to a text's first token."""
_RENAMES = {
    r"^.*?\b(embeddings|encoder|transformer)\.": r"\1.",
    r"^(encoder|transformer)\.layer\.": "",
    r"attention\.(self\.query|q_lin|attn\.q)\.": "query.",
    r"attention\.(self\.key|k_lin|attn\.k)\.": "key.",
    r"attention\.(self\.value|v_lin|attn\.v)\.": "value.",
    r"attention\.(output\.dense|out_lin|attn\.o)\.": "attended.",
    r"attention\.(output\.)?LayerNorm|sa_layer_norm": "attended_norm",
    r"intermediate\.dense|ffn\.lin1": "wide",
    r"output\.dense|ffn\.lin2": "narrow",
    r"output\.LayerNorm|output_layer_norm": "narrow_norm",
    r"gamma$": "weight",
    r"beta$": "bias",
}


def write_encoder(writer: GraphWriter, config: dict[str, Any], weights: Weights, tokens: int) -> str:
    """The last layer's vector for each of up to `tokens` tokens."""
    w = {_plain_name(name): np.asarray(value, np.float32) for name, value in weights.items()}
    epsilon, heads = config.get("layer_norm_eps", 1e-12), config.get("num_attention_heads") or config["n_heads"]
    length = writer.op("Shape", "ids", start=1)

    positions = w["embeddings.position_embeddings.weight"][FIRST_POSITION[config["model_type"]] :][:tokens]
    if (segments := w.get("embeddings.token_type_embeddings.weight")) is not None:
        positions = positions + segments[0]
    x = writer.op(
        "Add", writer.embed(w["embeddings.word_embeddings.weight"]), writer.op("Slice", positions, [0], length)
    )
    x = writer.op("LayerNormalization", x, *_pair(w, "embeddings.LayerNorm"), epsilon=epsilon)
    nearness = []
    if (buckets := w.get("encoder.relative_attention_bias.weight")) is not None:
        square = writer.op("Concat", length, length, axis=0)
        nearness = ["", writer.op("Slice", _relative_bias(buckets, tokens), [0, 0], square, [2, 3])]

    def add_and_norm(x: str, update: str, name: str) -> str:
        (product,) = writer.int8_products(update, w[f"{name}.weight"])
        total = writer.op("Add", writer.op("Add", product, w[f"{name}.bias"]), x)
        return writer.op("LayerNormalization", total, *_pair(w, f"{name}_norm"), epsilon=epsilon)

    for layer in range(config.get("num_hidden_layers") or config["n_layers"]):
        matrices, biases = zip(*(_pair(w, f"{layer}.{part}") for part in ("query", "key", "value")), strict=True)
        projected = writer.int8_products(x, *matrices)
        attended = writer.fused("MultiHeadAttention", *projected, np.concatenate(biases), *nearness, num_heads=heads)
        x = add_and_norm(x, attended, f"{layer}.attended")
        (wide,) = writer.int8_products(x, w[f"{layer}.wide.weight"])
        x = add_and_norm(x, writer.fused("BiasGelu", wide, w[f"{layer}.wide.bias"]), f"{layer}.narrow")
    return x


def _plain_name(name: str) -> str:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def _pair(weights: Weights, name: str) -> tuple[np.ndarray, np.ndarray]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _relative_bias(buckets: np.ndarray, tokens: int) -> np.ndarray:
    """MPNet adds to attention by distance: 16 buckets each way, exact up to 8 tokens and logarithmic up to 128."""
    ahead = np.arange(tokens) - np.arange(tokens)[:, None]
    distance = np.abs(ahead)
    far = np.minimum(8 + (2 * np.log2(np.maximum(distance, 8) / 8)).astype(int), 15)
    return buckets[16 * (ahead > 0) + np.where(distance < 8, distance, far)].transpose(2, 0, 1)[None]
