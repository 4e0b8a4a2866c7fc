"""Converting one network for each kind of hardware."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import onnx

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import ONNX_FILE, Card, Precision
from cuspid_ensemble.extras import needs_extra
from cuspid_ensemble.release import Target
from cuspid_ensemble.runtimes import Network
from cuspid_ensemble.runtimes.cpu import CpuNetwork, cpu_name, has_bf16, has_int8
from cuspid_ensemble.runtimes.gpu import gpu_name
from cuspid_export import engine


@dataclass(frozen=True)
class Converted:
    file: str
    network: Network
    on_target: bool = True
    """False where `network` only simulates the build, because its hardware is not here."""


Convert = Callable[[Path, Card, Precision, Array], Converted]
"""Adds the build's files to a network's folder. The array holds calibration canvases."""


def precisions(target: Target) -> list[Precision]:
    """From the fastest to the most exact."""
    if target == "cpu":
        able: dict[Precision, bool] = {"int8": has_int8(), "bf16": has_bf16(), "fp32": True}
        return [precision for precision, possible in able.items() if possible]
    return ["int8", "fp16", "fp32"] if target == "tensorrt" else ["fp16", "fp32"]


def device_name(target: Target) -> str:
    if target == "cuda":
        return f"{gpu_name()}, PyTorch {version('torch')}" if gpu_name() else "no GPU"
    return engine.engine_device() if target == "tensorrt" else cpu_name()


def _for_cpu(folder: Path, card: Card, precision: Precision, calibration: Array) -> Converted:
    if precision != "int8":
        return Converted(ONNX_FILE, CpuNetwork(folder / ONNX_FILE, exact=precision == "fp32"))
    with needs_extra("export", "INT8 calibration"):
        from cuspid_export.cpu_int8 import quantise

    path = folder / "model.int8.xml"
    quantise(folder / ONNX_FILE, card, calibration, path)
    return Converted(path.name, CpuNetwork(path))


def _for_cuda(folder: Path, card: Card, precision: Precision, calibration: Array) -> Converted:
    graph = _typed_graph(folder, precision, calibration)
    if not gpu_name():
        return Converted(graph.name, CpuNetwork(graph, exact=True), on_target=False)
    with needs_extra("export", "The cuda target"):
        from cuspid_ensemble.runtimes.cuda import CudaNetwork

    return Converted(graph.name, CudaNetwork(graph, card))


def _for_tensorrt(folder: Path, card: Card, precision: Precision, calibration: Array) -> Converted:
    graph, plan = _typed_graph(folder, precision, calibration), folder / engine.ENGINE_FILE
    plan.write_bytes(engine.build_engine(graph, card))
    if not gpu_name():
        return Converted(plan.name, CpuNetwork(graph, exact=True), on_target=False)
    return Converted(plan.name, engine.EngineNetwork(plan, card))


def graph_file(precision: Precision) -> str:
    return f"model.{precision}.onnx"


def _typed_graph(folder: Path, precision: Precision, calibration: Array) -> Path:
    """A graph that is already there is kept: its INT8 ranges came from images we no longer have."""
    if not (path := folder / graph_file(precision)).exists():
        with needs_extra("tensorrt", "Changing a graph's precision"):
            from cuspid_export.precision import simplified, to_fp16, to_int8

        model = simplified(folder / ONNX_FILE)
        if precision != "fp32":
            model = to_int8(model, calibration) if precision == "int8" else to_fp16(model)
        onnx.save(model, path)
    return path


CONVERTERS: dict[Target, Convert] = {"cpu": _for_cpu, "cuda": _for_cuda, "tensorrt": _for_tensorrt}
