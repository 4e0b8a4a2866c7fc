"""Networks on a CPU, through OpenVINO."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

import numpy as np
import openvino as ov

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import EXACT
from cuspid_ensemble.runtimes import cache_folder


def usable_cores() -> int:
    return int(ov.Core().get_property("CPU", "RANGE_FOR_STREAMS")[1])


def has_bf16() -> bool:
    return "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def has_int8() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and any(flag in flags.read_text() for flag in ("vnni", "amx_int8"))


def cpu_name() -> str:
    name = ov.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    return f"{name}, OpenVINO {ov.__version__.split('-')[0]}"


class CpuNetwork:
    """Runs in bf16 where the CPU has it, unless `exact` asks for FP32.

    A batch goes through one image at a time. On a CPU that is no slower, and a fixed shape
    compiles to quicker code.
    """

    def __init__(
        self, source: Path | bytes, *, exact: bool = False, threads: int = 0, cached: bool = False
    ) -> None:
        core = ov.Core()
        if cached:
            with contextlib.suppress(OSError, RuntimeError):  # A service may have no home folder.
                (folder := cache_folder() / "openvino").mkdir(parents=True, exist_ok=True)
                if os.access(folder, os.W_OK):
                    core.set_property({"CACHE_DIR": str(folder)})
        model = core.read_model(source)
        shape = model.input().get_partial_shape()
        model.reshape([1, *(side.get_length() for side in list(shape)[1:])])
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if has_bf16() and not exact else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # Every worker would pin itself to the same first cores.
        }
        tail = settings | {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        parts = [model] if exact else _cut_before_exact(model)
        self._requests = [
            core.compile_model(part, "CPU", each).create_infer_request()
            for part, each in zip(parts, (settings, tail), strict=False)
        ]

    def __call__(self, pixels: Array) -> Array:
        return np.concatenate([self.outputs(image)[0] for image in pixels])

    def outputs(self, image: Array) -> tuple[Array, ...]:
        values: tuple[Array, ...] = (image[None],)
        for request in self._requests:
            values = tuple(request.infer(values).values())
        return values


def _cut_before_exact(model: ov.Model) -> list[ov.Model]:
    """OpenVINO takes one precision for a model, so a part that needs FP32 is made another."""
    entries = (
        source
        for node in model.get_ordered_ops()
        if EXACT in node.get_friendly_name()
        for source in node.input_values()
        if source.get_partial_shape().rank == 4
    )
    if (cut := next(entries, None)) is None:
        return [model]
    handed = ov.opset13.parameter(cut.get_partial_shape(), cut.get_element_type())
    for each in cut.get_target_inputs():
        each.replace_source_output(handed.output(0))
    return [ov.Model([cut], model.get_parameters()), ov.Model(model.get_results(), [handed])]
