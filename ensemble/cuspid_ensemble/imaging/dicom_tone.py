"""From DICOM's stored values to the grey that a viewer shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from pydicom.dataset import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from cuspid_ensemble.arrays import Array, Grey
from cuspid_ensemble.imaging.levels import sample_of, stretch_levels, value_range
from cuspid_ensemble.imaging.raster import luminance

Voi = Callable[[Array], Array]
"""Values of interest: maps rescaled values to brightness, 0 for black and 1 for white."""

_MOST_CLIPPED = 0.25
_LEAST_CONTRAST = 0.35


def as_shown(stored: Array, header: Dataset) -> Grey:
    photometric = header.get("PhotometricInterpretation")
    if stored.ndim == 3 and stored.shape[2] == 1:
        stored = stored[..., 0]
    if photometric == "PALETTE COLOR":
        stored = apply_color_lut(stored, header)
    if stored.ndim == 3:
        still_ybr = (
            photometric == "YBR_FULL" and header.file_meta.TransferSyntaxUID.name[:3] == "RLE"
        )
        grey = luminance(stored[..., 0] if still_ybr else stored)
        return grey if grey.dtype == np.uint8 else stretch_levels(grey)

    voi = _choose_voi(_rescaled(sample_of(stored), header), header)
    inverted = photometric == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"

    def shade(values: Array) -> Grey:
        brightness = np.nan_to_num(voi(_rescaled(values, header))).clip(0, 1)
        return np.asarray(
            np.rint((1 - brightness if inverted else brightness) * 255).astype(np.uint8)
        )

    if stored.itemsize > 2:
        return shade(stored)
    # There are far fewer possible values than pixels, so each is worked out once.
    words = stored.view(stored.dtype.str.replace("i", "u"))
    return shade(np.arange(256**stored.itemsize)).take(words)


def _rescaled(stored: Array, header: Dataset) -> Array:
    if stored.dtype.kind != "f":
        span = 1 << int(header.get("BitsStored") or header.BitsAllocated)
        stored = stored.astype(np.int64) & (span - 1)
        if header.get("PixelRepresentation"):
            stored = np.where(stored >= span // 2, stored - span, stored)
    if header.get("ModalityLUTSequence"):
        return np.asarray(apply_modality_lut(stored, header), float)
    slope, intercept = header.get("RescaleSlope") or 1, header.get("RescaleIntercept") or 0
    return stored * float(slope) + float(intercept)


def _choose_voi(sample: Array, header: Dataset) -> Voi:
    """The first of the file's own windows that shows the data, or else one made from the data."""
    low, high = value_range(sample)
    anatomy = sample[(sample >= low) & (sample <= high)]
    for voi in _stated_vois(header):
        shown = voi(anatomy).clip(0, 1)
        clipped = np.mean((shown == 0) | (shown == 1))
        if clipped <= _MOST_CLIPPED and np.ptp(shown) >= _LEAST_CONTRAST:
            return voi
    if header.BitsAllocated == 8 and low >= 0 and high <= 255:
        low, high = 0, 255
    return partial(_linear, low, high)


def _stated_vois(header: Dataset) -> Iterator[Voi]:
    for index in range(len(header.get("VOILUTSequence") or ())):
        yield partial(_table, header, index)
    centres, widths = (numbers(header, name) for name in ("WindowCenter", "WindowWidth"))
    function = header.get("VOILUTFunction")
    for centre, width in zip(centres, widths, strict=False):
        if function == "SIGMOID" and width > 0:
            yield partial(_sigmoid, centre, width)
        elif function == "LINEAR_EXACT" and width > 0:
            yield partial(_linear, centre - width / 2, centre + width / 2)
        elif width > 1:
            yield partial(_linear, centre - width / 2, centre + width / 2 - 1)


def numbers(header: Dataset, name: str) -> list[float]:
    try:
        return [float(value) for value in np.atleast_1d(header.get(name, ()))]
    except (TypeError, ValueError):  # Blank, or written with a decimal comma.
        return []


def _linear(black: float, white: float, values: Array) -> Array:
    return (values - black) / (white - black)


def _sigmoid(centre: float, width: float, values: Array) -> Array:
    brightness: Array = (1 + np.tanh(2 * (values - centre) / width)) / 2
    return brightness


def _table(header: Dataset, index: int, values: Array) -> Array:
    white = 2 ** header.VOILUTSequence[index].LUTDescriptor[2] - 1
    return np.asarray(apply_voi(np.rint(values).astype(np.int64), header, index) / white)
