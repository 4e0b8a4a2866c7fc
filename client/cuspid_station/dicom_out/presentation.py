"""The presentation state: findings that a viewer draws over the original image."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from highdicom import PresentationLUTTransformation, pr
from pydicom.dataset import Dataset

from cuspid.results import MAKER
from cuspid_ensemble.report import NOTICE, Report
from cuspid_station.dicom_out.source import UNVERIFIED, Source
from cuspid_station.dicom_out.structured import corners, plain


def presentation_state(source: Source, report: Report) -> Dataset:
    header, size = source.header, (report.image.width, report.image.height)
    layer = pr.GraphicLayer(MAKER.upper(), 1)
    boxes = [corners(each).clip(0, size) for each in report.findings]
    sides = f"Patient's right: {report.patient_right} ({report.laterality})".replace("_", " ")
    caption = "\r\n".join([f"{UNVERIFIED}. {report.summary}.", sides, report.evidence, NOTICE])
    texts = [pr.TextObject(plain(caption), "DISPLAY", bounding_box=(0.01, 0.01, 0.99, 0.15))]
    texts += [
        pr.TextObject(plain(f"{each.title} {each.score:.2f}"), "PIXEL", anchor_point=tuple(box[3]))
        for each, box in zip(report.findings, boxes, strict=True)
    ]
    outlines = [pr.GraphicObject("POLYLINE", box, "PIXEL") for box in boxes]
    # A presentation state overrules the image's own polarity, so it has to repeat it.
    inverse = (
        header.PhotometricInterpretation == "MONOCHROME1"
        or header.get("PresentationLUTShape") == "INVERSE"
    )
    state = pr.GrayscaleSoftcopyPresentationState(
        [source.stand_in],
        content_label=MAKER.upper(),
        content_description=UNVERIFIED,
        graphic_layers=[layer],
        graphic_annotations=[
            pr.GraphicAnnotation(
                [source.stand_in], layer, graphic_objects=outlines or None, text_objects=texts
            )
        ],
        presentation_lut_transformation=PresentationLUTTransformation(
            "INVERSE" if inverse else "IDENTITY"
        ),
        **source.labels("pr", 9002),
    )
    state.BodyPartExamined = "JAW"
    _copy_tone(header, state)
    return state


def _copy_tone(header: Dataset, state: Dataset) -> None:
    """The image's rescaling and first window, leaving out what is blank or malformed."""
    if header.get("ModalityLUTSequence"):
        state.ModalityLUTSequence = header.ModalityLUTSequence
    elif header.get("RescaleSlope"):
        state.RescaleSlope = header.RescaleSlope
        state.RescaleIntercept = header.get("RescaleIntercept") or 0
        state.RescaleType = header.get("RescaleType") or "US"
    window = Dataset()
    if header.get("VOILUTSequence"):
        window.VOILUTSequence = [_in_16_bits(header.VOILUTSequence[0])]
    else:
        with suppress(TypeError, ValueError, IndexError):
            centre, width = (
                np.atleast_1d(header.get(n))[0] for n in ("WindowCenter", "WindowWidth")
            )
            if float(width) >= 1:
                window.WindowCenter, window.WindowWidth = f"{float(centre):g}", f"{float(width):g}"
                if header.get("VOILUTFunction"):
                    window.VOILUTFunction = header.VOILUTFunction
    if len(window):
        state.SoftcopyVOILUTSequence = [window]


def _in_16_bits(table: Dataset) -> Dataset:
    """An X-ray's table may have 10 to 16 bits, a presentation state's only 8 or 16."""
    entries, first, bits = table.LUTDescriptor
    data = np.frombuffer(table.LUTData, "<u2") if table["LUTData"].VR == "OW" else table.LUTData
    wide = Dataset()
    wide.add_new("LUTDescriptor", "SS" if first < 0 else "US", [entries, first, 16])
    wide.add_new("LUTData", "OW", (np.array(data, "<u2") << 16 - bits).astype("<u2").tobytes())
    return wide
