"""Networks on a CPU, through OpenVINO."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

import numpy as np
import openvino as ov

from cuspid_ensemble.arrays import Array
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
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()

    def __call__(self, pixels: Array) -> Array:
        return np.concatenate([self.outputs(image)[0] for image in pixels])

    def outputs(self, image: Array) -> tuple[Array, ...]:
        return tuple(self._request.infer(image[None]).values())
