"""INT8 for OpenVINO, calibrated by NNCF."""

from __future__ import annotations

import contextlib
import io
import logging
from pathlib import Path

import nncf
import openvino as ov

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Card

_NARROW = 8
_LAYERS = ("Convolution", "MatMul")


def quantise(source: Path, card: Card, calibration: Array, destination: Path) -> None:
    nncf.set_log_level(logging.ERROR)
    model = ov.Core().read_model(source)
    model.reshape([1, *calibration.shape[1:]])
    convolutional = card.output.layout in ("yolo", "image")
    with contextlib.redirect_stdout(io.StringIO()):  # Its progress bars cannot be turned off.
        quantised = nncf.quantize(
            model,
            nncf.Dataset(list(calibration[:, None])),
            subset_size=len(calibration),
            preset=nncf.QuantizationPreset.MIXED,
            model_type=None if convolutional else nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.IgnoredScope(names=_sensitive(model), validate=False),
        )
    ov.save_model(quantised, destination, compress_to_fp16=False)


def _sensitive(model: ov.Model) -> list[str]:
    """Narrow layers, which give boxes and scores, and all that comes after the last wide one."""
    before_wide: set[str] = set()
    names = []
    for node in reversed(model.get_ordered_ops()):
        name, kind = node.get_friendly_name(), node.get_type_name()
        if kind in _LAYERS:
            shape = node.get_output_partial_shape(0)
            channels = shape[1 if kind == "Convolution" else len(shape) - 1]
            wide = channels.is_dynamic or channels.get_length() > _NARROW
        else:
            wide = False
        if wide or name in before_wide:
            before_wide |= {each.get_node().get_friendly_name() for each in node.input_values()}
        if not wide and (kind in _LAYERS or name not in before_wide):
            names.append(name)
    return names
