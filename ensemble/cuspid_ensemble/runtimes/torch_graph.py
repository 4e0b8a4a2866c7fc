"""Running an ONNX graph with PyTorch's kernels, in a form that a CUDA graph can capture.

Capture forbids copies between host and device. So for one input shape, everything that does not
depend on the pixels (shapes, anchors, position codes) is worked out beforehand on the host.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from onnx import ModelProto, NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.runtimes.torch_ops import HOST_INPUTS_FROM, OPERATORS

Step = tuple[Callable[..., Any], list[Any], dict[str, Any], list[str]]
"""An operator, its arguments (a string names an earlier result), attributes and result names."""


class TorchGraph:
    def __init__(self, model: ModelProto, device: torch.device) -> None:
        self._model, self._device = model, device
        self._weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        self._uploaded: dict[str, Tensor] = {}

    @torch.no_grad()
    def specialise(self, pixels: Tensor) -> Callable[[Tensor], Tensor]:
        """A function for inputs of this shape, made of device kernels only."""
        graph = self._model.graph
        known: dict[str, Array] = dict(self._weights)
        live = {graph.input[0].name: pixels}
        steps: list[Step] = []
        for node in graph.node:
            if node.op_type == "Shape" and node.input[0] in live:
                stand_in = np.broadcast_to(np.uint8(0), live[node.input[0]].shape)
                known |= self._on_host(node, {node.input[0]: stand_in})
            elif not live.keys() & node.input:
                known |= self._on_host(node, known)
            else:
                steps.append(self._step(node, known))
                _run(steps[-1], live)

        last_use = {a: i for i, step in enumerate(steps) for a in step[1] if isinstance(a, str)}

        @torch.no_grad()
        def program(pixels: Tensor) -> Tensor:
            values = {graph.input[0].name: pixels}
            for index, step in enumerate(steps):
                _run(step, values)
                for name in {each for each in step[1] if isinstance(each, str)}:
                    if last_use[name] == index:
                        del values[name]
            return values[graph.output[0].name]

        return program

    def _on_host(self, node: NodeProto, known: dict[str, Array]) -> dict[str, Array]:
        opsets = {each.domain: each.version for each in self._model.opset_import}
        inputs = {name: known[name] for name in node.input if name}
        results = ReferenceEvaluator(node, opsets=opsets).run(None, inputs)
        return dict(zip(node.output, map(np.asarray, results), strict=True))

    def _step(self, node: NodeProto, known: dict[str, Array]) -> Step:
        host_from = HOST_INPUTS_FROM.get(node.op_type, len(node.input))
        if node.op_type not in OPERATORS or any(
            n and n not in known for n in node.input[host_from:]
        ):
            raise InvalidModel(
                f"The cuda target cannot run this graph's {node.op_type}. Use tensorrt or cpu."
            )
        arguments: list[Any] = []
        for index, name in enumerate(node.input):
            if name not in known:
                arguments.append(name or None)
            elif index >= host_from:
                arguments.append(known[name].tolist())
            else:
                arguments.append(self._on_device(name, known[name]))
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "Split":
            attributes["num_outputs"] = len(node.output)
        return OPERATORS[node.op_type], arguments, attributes, list(node.output)

    def _on_device(self, name: str, value: Array) -> Tensor:
        if name in self._uploaded:
            return self._uploaded[name]
        tensor = torch.from_numpy(value.copy()).to(self._device)
        if name in self._weights:  # Weights are the same for every batch size.
            self._uploaded[name] = tensor
        return tensor


def _run(step: Step, values: dict[str, Tensor]) -> None:
    operator, arguments, attributes, names = step
    result = operator(*(values[a] if isinstance(a, str) else a for a in arguments), **attributes)
    values.update(zip(names, [result] if isinstance(result, Tensor) else result, strict=False))
