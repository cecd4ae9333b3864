"""Writing ONNX graphs, a node at a time."""

from typing import Any

import numpy as np

from tabpilot.scoring.steps.text import OnnxGraph
from tabpilot.scoring.steps.text.readings import library

_FUSED = "com.microsoft"


class GraphWriter:
    """Each method adds nodes and gives the name of their result. The graph's one input is named "ids"."""

    def __init__(self) -> None:
        self._onnx = library("onnx")
        self._model = self._onnx.helper.make_model(
            self._onnx.helper.make_graph([], "text", [], []),
            opset_imports=[self._onnx.helper.make_opsetid("", 17), self._onnx.helper.make_opsetid(_FUSED, 1)],
            ir_version=9,
        )

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is not a name is a constant."""
        nodes, names = self._model.graph.node, [x if isinstance(x, str) else self._constant(x) for x in inputs]
        nodes.append(self._onnx.helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def fused(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """One of onnxruntime's own operators."""
        return self.op(kind, *inputs, domain=_FUSED, **attributes)

    def embed(self, table: np.ndarray, ids: str = "ids") -> str:
        """Each id's row of a table, which is kept in int8."""
        whole, scales = _quantise(table, 127)
        rows = self.op("Cast", self.op("Gather", whole, ids), to=self._onnx.TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales, ids))

    def int8_products(self, x: str, *matrices: np.ndarray) -> list[str]:
        """`x` times each matrix of (outputs, inputs).

        Each token has a scale of its own: one for the whole batch would make a text's result depend on its neighbours.
        Weights take seven bits, since processors without VNNI overflow on eight.
        """
        unit, zero = np.float32(1 / 127), np.uint8(128)
        size = self.op("Add", self.op("ReduceMax", self.op("Abs", x), axes=[-1]), np.float32(1e-12))
        small = self.op("QuantizeLinear", self.op("Div", x, size), unit, zero)
        return [
            self.op("Mul", self.fused("MatMulIntegerToFloat", small, whole.T, unit, scales[:, 0], zero), size)
            for whole, scales in (_quantise(matrix, 63) for matrix in matrices)
        ]

    def finish(self, result: str, outputs: int) -> OnnxGraph:
        describe, types = self._onnx.helper.make_tensor_value_info, self._onnx.TensorProto
        self._model.graph.input.append(describe("ids", types.INT64, ["texts", "tokens"]))
        self._model.graph.output.append(describe(result, types.FLOAT, ["texts", outputs]))
        return OnnxGraph(np.frombuffer(self._model.SerializeToString(), np.uint8), outputs)

    def _constant(self, value: Any) -> str:
        constants = self._model.graph.initializer
        constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return constants[-1].name


def _quantise(matrix: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers and a scale for each row, made in parts since a table of words can take a gigabyte."""
    whole, scales = np.empty(matrix.shape, np.int8), np.empty((len(matrix), 1), np.float32)
    for start in range(0, len(matrix), 1024):
        part = slice(start, start + 1024)
        scales[part] = np.abs(matrix[part]).max(axis=1, keepdims=True) / largest + 1e-12
        whole[part] = np.rint(matrix[part] / scales[part])
    return whole, scales
