"""Building a TensorRT engine from ONNX, and running it. Neither needs torch."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Card
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.extras import needs_extra
from cuspid_ensemble.runtimes import cache_folder
from cuspid_ensemble.runtimes.gpu import gpu_name

ENGINE_FILE = "model.plan"


def tensorrt() -> Any:
    with needs_extra("tensorrt", "Building engines, best done on the box that will serve them,"):
        import tensorrt

    return tensorrt


def engine_device() -> str:
    """An engine works only on the GPU model and TensorRT version that built it."""
    return f"{gpu_name() or 'no GPU'}, TensorRT {tensorrt().__version__}"


def parse(graph: Path) -> tuple[Any, Any, Any]:
    """Strongly typed, so TensorRT 10 and 11 both take each layer's precision from the graph.

    Returns the builder, the network, and the parser, which owns the weights and must be kept.
    """
    trt = tensorrt()
    try:
        builder = trt.Builder(_logger())
    except (TypeError, RuntimeError):
        raise InvalidModel(
            "TensorRT finds no GPU. Build engines on the box that will serve."
        ) from None
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger())
    if not parser.parse_from_file(str(graph)):
        raise InvalidModel(f"TensorRT cannot read the graph: {parser.get_error(0).desc()}")
    return builder, network, parser


def build_engine(graph: Path, card: Card) -> bytes:
    trt, (builder, network, _parser) = tensorrt(), parse(graph)
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    one = (1, 1, card.canvas.height, card.canvas.width)
    # Tuned for one image, because a chairside request comes alone.
    profile.set_shape("pixels", one, one, (card.max_batch, *one[1:]))
    config.add_optimization_profile(profile)
    if hasattr(trt.BuilderFlag, "TF32"):
        config.clear_flag(trt.BuilderFlag.TF32)  # What the graph keeps in FP32 stays FP32.
    timings = cache_folder() / "tensorrt" / f"{engine_device().replace('/', ' ')}.timings"
    timing_cache = config.create_timing_cache(timings.read_bytes() if timings.exists() else b"")
    config.set_timing_cache(timing_cache, ignore_mismatch=False)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise InvalidModel("TensorRT could not build the graph; its log says why.")
    with suppress(OSError):
        timings.parent.mkdir(parents=True, exist_ok=True)
        timings.with_suffix(".partial").write_bytes(bytes(timing_cache.serialize()))
        timings.with_suffix(".partial").replace(timings)
    return bytes(plan)


class EngineNetwork:
    """Runs an engine for the parity check. Serving is Triton's TensorRT backend's job."""

    def __init__(self, plan: Path, card: Card) -> None:
        with needs_extra("tensorrt", "Checking engines"):
            from cuda.bindings import runtime

        self._cuda, self._shape = runtime, card.output.shape
        self._runtime = tensorrt().Runtime(_logger())
        self._engine = self._runtime.deserialize_cuda_engine(plan.read_bytes())
        if self._engine is None:
            raise InvalidModel("TensorRT cannot load the engine.")
        self._context = self._engine.create_execution_context()

    def __call__(self, pixels: Array) -> Array:
        cuda, kinds = self._cuda, self._cuda.cudaMemcpyKind
        pixels, output = np.ascontiguousarray(pixels), np.empty((len(pixels), *self._shape), "f4")
        with ExitStack() as stack:
            there = {}
            for name, array in (("pixels", pixels), ("output", output)):
                (there[name],) = _checked(cuda.cudaMalloc(array.nbytes))
                stack.callback(cuda.cudaFree, there[name])
                self._context.set_tensor_address(name, int(there[name]))
            self._context.set_input_shape("pixels", pixels.shape)
            up = (there["pixels"], pixels.ctypes.data, pixels.nbytes, kinds.cudaMemcpyHostToDevice)
            _checked(cuda.cudaMemcpy(*up))
            if not self._context.execute_async_v3(0):
                raise InvalidModel("TensorRT could not run the engine.")
            down = (
                output.ctypes.data,
                there["output"],
                output.nbytes,
                kinds.cudaMemcpyDeviceToHost,
            )
            _checked(cuda.cudaMemcpy(*down))  # On the default stream, so it waits for the engine.
        return output


def _checked(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if int(result[0]):
        raise InvalidModel(f"CUDA failed: {result[0].name}.")
    return result[1:]


@cache
def _logger() -> Any:
    return tensorrt().Logger(tensorrt().Logger.ERROR)
