"""From a PyTorch module to an ONNX file and its card."""

from __future__ import annotations

import hashlib
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import CARD_FILE, ONNX_FILE, Card, Restorer

OPSET = 17
_PREFIX = "network."
_STORED = ".fp16"


class FromPixels(nn.Module):
    """Gives a network that takes values from 0 to 1 the one-channel uint8 input that we serve."""

    def __init__(self, network: nn.Module, channels: int = 1) -> None:
        super().__init__()
        self.network, self.channels = network, channels

    def forward(self, pixels: Tensor) -> Any:
        scaled = pixels.float() / 255
        return self.network(torch.cat([scaled] * self.channels, 1) if self.channels > 1 else scaled)


class Normalised(nn.Module):
    """The same, for a colour network that takes each channel less a mean, over a deviation."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, network: nn.Module, mean: Sequence[float], deviation: Sequence[float]
    ) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1) * 255.0)
        self.register_buffer("deviation", torch.tensor(deviation).view(1, -1, 1, 1) * 255.0)

    def forward(self, pixels: Tensor) -> Any:
        return self.network((pixels.float() - self.mean) / self.deviation)


def write_network(module: nn.Module, folder: Path, canvas: Canvas, **card_fields: Any) -> Card:
    """Save a module that takes uint8 canvases. `precision` says how its weights are stored."""
    graph = _trace(module, canvas, batched=not isinstance(card_fields["output"], Restorer))
    if card_fields["precision"] == "fp16":
        _store_as_fp16(graph.graph)
    data = graph.SerializeToString()
    card = Card(canvas=canvas, sha256=hashlib.sha256(data).hexdigest(), **card_fields)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ONNX_FILE).write_bytes(data)
    card.save(folder / CARD_FILE)
    return card


def stored_weights(path: Path) -> dict[str, Tensor]:
    """The state dict that `write_network` saved, for training to carry on from."""
    graph = onnx.load(path).graph
    values = {
        each.name.removesuffix(_STORED): numpy_helper.to_array(each) for each in graph.initializer
    }
    for node in graph.node:  # The exporter keeps one of several equal tensors.
        if node.op_type == "Identity" and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]]
    return {
        name.removeprefix(_PREFIX): torch.from_numpy(value.astype(np.float32))
        for name, value in values.items()
    }


def _trace(module: nn.Module, canvas: Canvas, batched: bool) -> onnx.ModelProto:
    blank = torch.zeros(1 + batched, 1, canvas.height, canvas.width, dtype=torch.uint8)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        module.eval()(blank)  # Detectors work out their anchors on the first call.
        torch.onnx.export(
            module,
            (blank,),
            buffer,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=["output"],
            dynamic_axes={"pixels": {0: "batch"}, "output": {0: "batch"}} if batched else None,
            opset_version=OPSET,
            do_constant_folding=False,  # Folding would lose the weights' names.
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for node in model.graph.node:
        node.doc_string = ""  # It can hold a stack trace, with the paths of this machine.
    return model


def _store_as_fp16(graph: onnx.GraphProto) -> None:
    casts = []
    for weights in graph.initializer:
        if weights.data_type == TensorProto.FLOAT and len(weights.dims) > 1:
            name, values = weights.name, numpy_helper.to_array(weights)
            weights.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + _STORED))
            casts.append(helper.make_node("Cast", [weights.name], [name], to=TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
