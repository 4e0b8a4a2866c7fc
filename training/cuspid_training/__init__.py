"""Networks, data sets and training. Each recipe ends in an ONNX file and a card."""

from cuspid_ensemble.offline import silence_telemetry

silence_telemetry()
