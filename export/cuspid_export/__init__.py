"""From checkpoints to ONNX, and from ONNX to a model repository."""

from cuspid_ensemble.offline import silence_telemetry

silence_telemetry()
