"""ONNX operators in PyTorch. Parameters bear the names that ONNX gives its attributes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional as F  # noqa: N812

from cuspid_ensemble.errors import InvalidModel

Ints = Sequence[int]
_SAME_NAME = """Abs Add Cos Erf Exp Greater Less Log MatMul Mul Neg Pow Reciprocal Relu Sigmoid Sin
Sqrt Sub Tanh Where"""
_TAKE_SETTINGS = """Clip Expand Pad ReduceMax ReduceMean ReduceSum Reshape Resize Slice Split
Squeeze Tile TopK Unsqueeze"""
_TYPES = {
    TensorProto.FLOAT: torch.float32,
    TensorProto.FLOAT16: torch.float16,
    TensorProto.INT32: torch.int32,
    TensorProto.INT64: torch.int64,
    TensorProto.BOOL: torch.bool,
}


def _padded(x: Tensor, pads: Ints, fill: float = 0) -> tuple[Tensor, list[int]]:
    """The tensor, and the even padding that is left for the kernel to add."""
    if list(pads[:2]) == list(pads[2:]):
        return x, list(pads[:2])
    return F.pad(x, (pads[1], pads[3], pads[0], pads[2]), value=fill), [0, 0]


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    if given.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID"):
        raise InvalidModel("The cuda target needs explicit padding. Use tensorrt or cpu.")
    x, padding = _padded(x, given.get("pads", [0] * 4))
    strides, dilations = given.get("strides", 1), given.get("dilations", 1)
    return F.conv2d(x, weight, bias, strides, padding, dilations, given.get("group", 1))


def _max_pool(x: Tensor, kernel_shape: list[int], **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4), -math.inf)
    strides, ceil = given.get("strides", 1), bool(given.get("ceil_mode"))
    return F.max_pool2d(x, kernel_shape, strides, padding, given.get("dilations", 1), ceil)


def _average_pool(x: Tensor, kernel_shape: list[int], **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4))
    flags = bool(given.get("ceil_mode")), bool(given.get("count_include_pad"))
    return F.avg_pool2d(x, kernel_shape, given.get("strides", 1), padding, *flags)


def _gemm(a: Tensor, b: Tensor, c: Tensor | None = None, **given: Any) -> Tensor:
    a, b = (a.T if given.get("transA") else a), (b.T if given.get("transB") else b)
    alpha = given.get("alpha", 1)
    return (
        a @ b * alpha if c is None else torch.addmm(c, a, b, alpha=alpha, beta=given.get("beta", 1))
    )


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc")


def _reshape(x: Tensor, shape: Ints, allowzero: int = 0) -> Tensor:
    return x.reshape([x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape)])


def _unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _slice(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(axes or range(len(starts))):
        index[axis] = slice(starts[i], ends[i], steps[i] if steps else 1)
    return x[tuple(index)]


def _split(
    x: Tensor, sizes: list[int] | None = None, *, num_outputs: int, axis: int = 0
) -> Sequence[Tensor]:
    return torch.split(x, sizes, axis) if sizes else x.chunk(num_outputs, axis)


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis %= x.ndim
    chosen = x.index_select(axis, indices.reshape(-1) % x.shape[axis])
    return chosen.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def _pad(x: Tensor, pads: Ints, value: float | None = None, mode: bytes = b"constant") -> Tensor:
    sides = [side for axis in reversed(range(x.ndim)) for side in pads[axis :: x.ndim]]
    if mode == b"constant":
        return F.pad(x, sides, value=value or 0)
    return F.pad(x, sides[:4], {b"edge": "replicate", b"reflect": "reflect"}[mode])


def _resize(
    x: Tensor, _roi: object, scales: Sequence[float] | None, sizes: Ints | None = None, **given: Any
) -> Tensor:
    size = sizes or [int(side * scale) for side, scale in zip(x.shape, scales or (), strict=True)]
    if (mode := given.get("mode", b"nearest")) == b"nearest":
        return F.interpolate(x, size[2:])
    corners = given.get("coordinate_transformation_mode") == b"align_corners"
    return F.interpolate(x, size[2:], mode=f"bi{mode.decode()}", align_corners=corners)


def _reduce(
    function: Callable[..., Tensor], x: Tensor, axes: Ints | None = None, **given: Any
) -> Tensor:
    return function(x, axes or list(range(x.ndim)), keepdim=bool(given.get("keepdims", 1)))


def _grid_sample(x: Tensor, grid: Tensor, **given: Any) -> Tensor:
    mode = "nearest" if given.get("mode") == b"nearest" else "bilinear"
    outside = given.get("padding_mode", b"zeros").decode()
    return F.grid_sample(x, grid, mode, outside, bool(given.get("align_corners")))


def _layer_norm(x: Tensor, scale: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    return F.layer_norm(x, scale.shape, scale, bias, given.get("epsilon", 1e-5))


def _batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, **given: Any
) -> Tensor:
    return F.batch_norm(x, mean, variance, scale, bias, eps=given.get("epsilon", 1e-5))


OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name.lower()) for name in _SAME_NAME.split()},
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, to: x.to(_TYPES[to]),
    "Clip": lambda x, low=None, high=None: x.clamp(low, high),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "Div": _divide,
    "Equal": torch.eq,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape)),  # type: ignore[no-untyped-call]
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": _gather,
    "GatherElements": lambda x, indices, axis=0: x.gather(axis, indices % x.shape[axis]),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "GridSample": _grid_sample,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "Identity": lambda x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "Max": torch.maximum,
    "MaxPool": _max_pool,
    "Min": torch.minimum,
    "Pad": _pad,
    "ReduceMax": partial(_reduce, torch.amax),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceSum": partial(_reduce, torch.sum),
    "Reshape": _reshape,
    "Resize": _resize,
    "Selu": lambda x, **_: F.selu(x),
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": F.softplus,
    "Split": _split,
    "Squeeze": lambda x, axes=None: x.squeeze(axes) if axes else x.squeeze(),
    "Tile": lambda x, repeats: x.repeat(repeats),
    "TopK": lambda x, k, axis=-1, largest=1, **_: x.topk(k[0], axis, bool(largest)),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}

HOST_INPUTS_FROM = dict.fromkeys(_TAKE_SETTINGS.split(), 1)
"""For operators whose later inputs are settings, the place of the first such input."""
