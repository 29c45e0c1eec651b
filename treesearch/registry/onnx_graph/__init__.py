"""A tree as one ONNX graph. What NumPy does with branches and loops is done here with masks."""
