"""Chronos-Bolt (Ansari and others, 2024), a pretrained T5 network over patches of a series, in NumPy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabpilot.archive import require
from tabpilot.scoring.forecast.panel import mean_present, otherwise
from tabpilot.scoring.forecast.question import Member, Question

PATCH, CONTEXT, OUTPUTS, QUANTILES = 16, 2048, 64, 9
_BUCKETS, _FARTHEST, _HEAD_WIDTH, _TOKENS_AT_ONCE = 32, 128, 64, 2048
_POSITIONS = "encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"


@dataclass(frozen=True, eq=False)
class Chronos(Member):
    """Forecasts the median, or with `averages` the mean of the quantiles.

    `weights` go by their published names, and hold the bits of half-precision numbers.
    """

    weights: dict[str, np.ndarray]
    averages: bool = False

    def check(self) -> None:
        shapes = {name: values.shape for name, values in self.weights.items()}
        require(shapes["input_patch_embedding.hidden_layer.weight"][1] == 2 * PATCH, "the patches are of another size")
        require(shapes["output_patch_embedding.output_layer.bias"] == (QUANTILES * OUTPUTS,), "the outputs differ")
        require(np.isfinite(self.quantiles(np.arange(float(PATCH))[None])).all(), "the network gives no numbers")

    @cached_property
    def _weights(self) -> dict[str, np.ndarray]:
        return {name: values.view(np.float16).astype(np.float32) for name, values in self.weights.items()}

    def apply(self, x: Question) -> np.ndarray:
        patches = min(CONTEXT // PATCH, x.origins.max() // PATCH + 1)
        parts = np.array_split(np.arange(len(x.series)), -(-len(x.series) * patches // _TOKENS_AT_ONCE))
        return np.concatenate([self._forecast(x.take(part)) for part in parts if len(part)])

    def _forecast(self, x: Question) -> np.ndarray:
        """Past the network's own horizon, its forecasts become its context."""
        ahead = x.places - x.latest[:, None]
        y = x.context(min(CONTEXT, (x.latest.max() // PATCH + 1) * PATCH), x.latest)
        known = y.shape[1]
        while y.shape[1] < known + ahead.max():
            quantiles = self.quantiles(y[:, -CONTEXT:])
            y = np.hstack([y, quantiles.mean(axis=1) if self.averages else quantiles[:, QUANTILES // 2]])
        return np.take_along_axis(y, known - 1 + ahead, axis=1)

    def quantiles(self, y: np.ndarray) -> np.ndarray:
        """The deciles of each row's next periods, as (rows, 9, 64). A row is a whole number of patches long."""
        centre = mean_present(y, 1)[:, None]
        scale = np.sqrt(mean_present((y - centre) ** 2, 1))[:, None]
        z = ((y - centre) / np.where(scale > 0, scale, 1)).reshape(len(y), -1, PATCH)
        patches = np.concatenate([otherwise(z, 0), ~np.isnan(z)], axis=2, dtype=np.float32)
        start, end = (np.tile(token, (len(y), 1, 1)) for token in self._weights["shared.weight"])
        encoded = np.concatenate([self._residual("input_patch_embedding", patches), end], axis=1)
        empty = np.pad(np.isnan(z).all(axis=2), ((0, 0), (0, 1)))[:, None, None] * np.float32(-1e9)

        bias = empty + self._weights[_POSITIONS][_buckets(encoded.shape[1])].transpose(2, 0, 1)
        for block in self._blocks("encoder"):
            normal = self._norm(f"{block}.0.layer_norm", encoded)
            encoded += self._attend(f"{block}.0.SelfAttention", normal, normal, bias)
            encoded += self._feed(f"{block}.1", encoded)
        encoded, decoded = self._norm("encoder.final_layer_norm", encoded), start
        for block in self._blocks("decoder"):
            # The decoder has one token, whose attention to itself is a plain projection.
            own = self._linear(f"{block}.0.SelfAttention.v", self._norm(f"{block}.0.layer_norm", decoded))
            decoded += self._linear(f"{block}.0.SelfAttention.o", own)
            normal = self._norm(f"{block}.1.layer_norm", decoded)
            decoded += self._attend(f"{block}.1.EncDecAttention", normal, encoded, empty)
            decoded += self._feed(f"{block}.2", decoded)
        out = self._residual("output_patch_embedding", self._norm("decoder.final_layer_norm", decoded))
        return out.reshape(len(y), QUANTILES, OUTPUTS) * scale[:, None] + centre[:, None]

    def _blocks(self, stack: str) -> list[str]:
        count = sum(name.startswith(stack) and name.endswith("wi.weight") for name in self.weights)
        return [f"{stack}.block.{number}.layer" for number in range(count)]

    def _linear(self, name: str, x: np.ndarray) -> np.ndarray:
        out = (x.reshape(-1, x.shape[-1]) @ self._weights[f"{name}.weight"].T).reshape(*x.shape[:-1], -1)
        return out + self._weights[f"{name}.bias"] if f"{name}.bias" in self.weights else out

    def _norm(self, name: str, x: np.ndarray) -> np.ndarray:
        return x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + 1e-6) * self._weights[f"{name}.weight"]

    def _residual(self, name: str, x: np.ndarray) -> np.ndarray:
        hidden = np.maximum(self._linear(f"{name}.hidden_layer", x), 0)
        return self._linear(f"{name}.output_layer", hidden) + self._linear(f"{name}.residual_layer", x)

    def _feed(self, name: str, x: np.ndarray) -> np.ndarray:
        hidden = self._linear(f"{name}.DenseReluDense.wi", self._norm(f"{name}.layer_norm", x))
        return self._linear(f"{name}.DenseReluDense.wo", np.maximum(hidden, 0, out=hidden))

    def _attend(self, name: str, x: np.ndarray, source: np.ndarray, bias: np.ndarray) -> np.ndarray:
        query, key, value = (
            self._linear(f"{name}.{part}", tokens).reshape(*tokens.shape[:2], -1, _HEAD_WIDTH).swapaxes(1, 2)
            for part, tokens in [("q", x), ("k", source), ("v", source)]
        )
        scores = query @ key.swapaxes(2, 3) + bias
        # Cut off, since the tiny numbers that would follow are slow to multiply.
        shares = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -40))
        mixed = shares @ value / shares.sum(axis=-1, keepdims=True)
        return self._linear(f"{name}.o", mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1))


def _buckets(tokens: int) -> np.ndarray:
    """T5's class for each pair of positions: exact when they are near, and logarithmic when far."""
    offsets, half = np.arange(tokens) - np.arange(tokens)[:, None], _BUCKETS // 2
    distances, exact = np.abs(offsets), half // 2
    far = exact + (np.log2(np.maximum(distances, exact) / exact) / np.log2(_FARTHEST / exact) * exact).astype(int)
    return half * (offsets > 0) + np.where(distances < exact, distances, np.minimum(far, half - 1))
