"""Turns a torch module into a bundle: ONNX, quantising, and the parity check."""
