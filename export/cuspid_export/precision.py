"""Writing FP16 and INT8 into an ONNX graph, which is where TensorRT 11 takes precision from."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import EXACT
from cuspid_ensemble.runtimes.cpu import CpuNetwork

_HEAVY = {"Conv", "MatMul", "Gemm"}
# These follow their inputs into FP16. Everything else, normalisation and softmax included, is FP32.
_FOLLOWERS = {
    *("Add", "Mul", "Sigmoid", "Relu", "LeakyRelu", "HardSwish", "Erf", "MaxPool", "Resize"),
    *("Concat", "Split", "Slice", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten"),
    *("Gather", "Identity", "Shape", "Div", "BatchNormalization"),
}
_ONLY_FIRST_INPUT = {"Resize"}
_NARROW = 8
"""A layer with so few outputs or inputs handles boxes or scores, and stays FP32."""
_CALIBRATION_PERCENTILE = 99.999


def simplified(path: Path) -> ModelProto:
    """The FP32 graph with constants and batch normalisation folded."""
    model = onnx.load(path)
    _restore_weights(model.graph)
    model = onnxscript.optimizer.optimize(model, input_size_limit=2**23, output_size_limit=2**23)
    return onnx.shape_inference.infer_shapes(model)


def to_fp16(source: ModelProto) -> ModelProto:
    """Convolutions and matrix products in FP16. Input and output keep their types."""
    model = _copy(source)
    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    floats = {v.name for v in (*graph.value_info, *graph.output) if _is_float(v)}
    floats |= {name for name, each in weights.items() if each.data_type == TensorProto.FLOAT}
    heavy = {node.output[0] for node in _heavy_nodes(graph)}
    have = dict.fromkeys(floats, False)  # Whether the tensor of that name is FP16.
    nodes: list[NodeProto] = []

    def as_type(name: str, half: bool) -> str:
        if have[name] == half:
            return name
        if (other := f"{name}.{'half' if half else 'float'}") not in have:
            have[other] = half
            if name in weights:
                values = numpy_helper.to_array(weights[name]).clip(-65504, 65504).astype("f2")
                graph.initializer.append(numpy_helper.from_array(values, other))
            else:
                kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
                nodes.append(helper.make_node("Cast", [name], [other], to=kind))
        return other

    results = {each.name for each in graph.output}
    for node in graph.node:
        count = 1 if node.op_type in _ONLY_FIRST_INPUT else len(node.input)
        places = [index for index in range(count) if node.input[index] in floats]
        varying = [have[node.input[i]] for i in places if node.input[i] not in weights]
        follows = node.op_type in _FOLLOWERS and EXACT not in node.name
        follows = follows and bool(varying) and all(varying)
        half = (follows or node.output[0] in heavy) and not results & set(node.output)
        for index in places:
            node.input[index] = as_type(node.input[index], half)
        have |= {name: half for name in node.output if name in floats}
        nodes.append(node)
    return _rebuilt(model, nodes)


def to_int8(source: ModelProto, calibration: Array) -> ModelProto:
    """Symmetric Q/DQ before each inner layer: per tensor for data, per channel for weights."""
    model = _copy(source)
    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    # The first layer sees the pixels themselves, and costs little.
    layers = [node for node in _heavy_nodes(graph) if node.input[1] in weights][1:]
    ranges = _ranges(source, sorted({node.input[0] for node in layers}), calibration)
    chosen, done = {node.output[0] for node in layers}, set()
    nodes: list[NodeProto] = []

    def quantised(name: str, largest: Array, axis: int) -> str:
        if name not in done:
            done.add(name)
            scale = np.asarray(np.maximum(largest, 1e-6) / 127, np.float32)
            graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
            zero = np.zeros(scale.shape, np.int8)
            graph.initializer.append(numpy_helper.from_array(zero, f"{name}.zero"))
            steps = ("QuantizeLinear", name, "q"), ("DequantizeLinear", f"{name}.q", "dq")
            for op, given, suffix in steps:
                inputs = [given, f"{name}.scale", f"{name}.zero"]
                nodes.append(helper.make_node(op, inputs, [f"{name}.{suffix}"], axis=axis))
        return f"{name}.dq"

    for node in graph.node:
        if node.output[0] in chosen:
            values, axis = numpy_helper.to_array(weights[node.input[1]]), _output_axis(node)
            per_channel = np.abs(np.moveaxis(values, axis, 0)).reshape(values.shape[axis], -1)
            node.input[0] = quantised(node.input[0], ranges[node.input[0]], 0)
            node.input[1] = quantised(node.input[1], per_channel.max(axis=1), axis)
        nodes.append(node)
    return _rebuilt(model, nodes)


def _heavy_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    shapes = {each.name: each.dims for each in graph.initializer}
    for node in graph.node:
        if node.op_type in _HEAVY and EXACT not in node.name:
            dims = shapes.get(node.input[1])
            if dims is None or min(dims[:1] if node.op_type == "Conv" else dims) > _NARROW:
                yield node


def _output_axis(node: NodeProto) -> int:
    transposed = any(each.name == "transB" and each.i for each in node.attribute)
    return 0 if node.op_type == "Conv" or transposed else 1


def _ranges(source: ModelProto, names: list[str], calibration: Array) -> dict[str, Array]:
    """How large each tensor gets, leaving out its rarest spikes."""
    model = _copy(source)
    del model.graph.output[:]
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    network = CpuNetwork(model.SerializeToString(), exact=True)
    seen = [
        [np.percentile(np.abs(each), _CALIBRATION_PERCENTILE) for each in network.outputs(image)]
        for image in calibration
    ]
    return dict(zip(names, np.max(seen, axis=0), strict=True))


def _restore_weights(graph: GraphProto) -> None:
    """Undo FP16 storage and the sharing of equal tensors, so each layer has its own weights."""
    weights = {each.name: each for each in graph.initializer}
    nodes = []
    for node in graph.node:
        widens = node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT
        if (widens or node.op_type == "Identity") and node.input[0] in weights:
            values = numpy_helper.to_array(weights[node.input[0]])
            values = values.astype(np.float32) if widens else values
            weights[node.output[0]] = numpy_helper.from_array(values, node.output[0])
            graph.initializer.append(weights[node.output[0]])
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def _rebuilt(model: ModelProto, nodes: list[NodeProto]) -> ModelProto:
    used = {name for node in nodes for name in node.input}
    weights = [each for each in model.graph.initializer if each.name in used]
    graph = helper.make_graph(
        nodes, model.graph.name, model.graph.input, model.graph.output, weights
    )
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _is_float(value: onnx.ValueInfoProto) -> bool:
    return bool(value.type.tensor_type.elem_type == TensorProto.FLOAT)


def _copy(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy
