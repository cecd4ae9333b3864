"""A model in other forms: ONNX, an MLflow model and a build folder for Docker."""
