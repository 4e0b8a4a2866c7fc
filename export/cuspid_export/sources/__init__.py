"""Turning what an engineer brings into an ONNX file and a card."""
