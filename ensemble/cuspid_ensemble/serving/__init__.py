"""The classes that Triton's Python backend loads, one for each kind of step."""

from cuspid_ensemble.offline import silence_telemetry

silence_telemetry()
