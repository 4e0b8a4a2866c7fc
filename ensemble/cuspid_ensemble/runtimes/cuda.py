"""Networks on a GPU without TensorRT: the ONNX graph, replayed as CUDA graphs in PyTorch."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
import torch

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Card
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.runtimes.torch_graph import TorchGraph

_BATCH_SIZES = (1, 2, 4, 8)


class CudaNetwork:
    """Holds a CUDA graph for a few batch sizes. A batch goes to the smallest that fits."""

    def __init__(self, path: Path, card: Card) -> None:
        if not torch.cuda.is_available():
            raise InvalidModel("This PyTorch cannot use the GPU. Install one built for its driver.")
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # What the graph keeps in FP32 stays FP32.
        graph = TorchGraph(onnx.load(path), torch.device("cuda"))
        shape = (1, card.canvas.height, card.canvas.width)
        self._replays = {
            size: _Replay(graph, (size, *shape)) for size in _BATCH_SIZES if size <= card.max_batch
        }

    def __call__(self, pixels: Array) -> Array:
        return next(each for size, each in self._replays.items() if size >= len(pixels))(pixels)


class _Replay:
    def __init__(self, graph: TorchGraph, shape: tuple[int, ...]) -> None:
        self._pixels = torch.zeros(shape, dtype=torch.uint8, device="cuda")
        self._program = graph.specialise(self._pixels)
        # cuDNN must have chosen its kernels, on a side stream, before capture begins.
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._program(self._pixels)
        torch.cuda.current_stream().wait_stream(side)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._output = self._program(self._pixels)

    def __call__(self, pixels: Array) -> Array:
        self._pixels[: len(pixels)].copy_(torch.from_numpy(pixels))
        self._graph.replay()
        return np.ascontiguousarray(self._output[: len(pixels)].cpu().numpy())
