"""ONNX of the whole pipeline: a converter for each kind of column, step and task, over a small graph builder."""
