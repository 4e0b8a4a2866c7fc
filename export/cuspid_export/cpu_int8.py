"""INT8 for OpenVINO, calibrated by NNCF."""

from __future__ import annotations

import contextlib
import io
import logging
from pathlib import Path

import nncf
import openvino as ov

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import EXACT, Card

_NARROW = 8


def quantise(source: Path, card: Card, calibration: Array, destination: Path) -> None:
    nncf.set_log_level(logging.ERROR)
    model = ov.Core().read_model(source)
    model.reshape([1, *calibration.shape[1:]])
    convolutional = card.output.layout not in ("detr", "heads")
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
    """All that handles boxes and scores: after the convolutions, only the wide layers are INT8."""
    trunk: set[str] = set()
    names = []
    for node in reversed(model.get_ordered_ops()):
        name, kind = node.get_friendly_name(), node.get_type_name()
        wide = False
        if kind == "Convolution":
            wide = node.get_output_shape(0)[1] > _NARROW
        elif kind == "MatMul" and EXACT not in name:
            wide = min(node.get_input_shape(0)[-1], node.get_output_shape(0)[-1]) > _NARROW
        if name in trunk or (wide and kind == "Convolution"):
            trunk |= {each.get_node().get_friendly_name() for each in node.input_values()}
        elif not wide:
            names.append(name)
    return names
