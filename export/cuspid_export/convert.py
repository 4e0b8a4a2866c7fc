"""Converting a network in the fastest precision that leaves its answers unchanged."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import CARD_FILE, ONNX_FILE, Card, Precision
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.release import BUILD_FILE, Build, Target
from cuspid_ensemble.runtimes import Network
from cuspid_ensemble.runtimes.cpu import CpuNetwork
from cuspid_export.parity import breaches, measure_parity
from cuspid_export.samples import Samples
from cuspid_export.targets import CONVERTERS, device_name

log = logging.getLogger(__name__)


def convert(
    folder: Path,
    target: Target,
    ladder: Sequence[Precision],
    samples: Samples,
    source: Network | None = None,
) -> Build:
    """Try each precision in turn against `source`, or without one against the ONNX file in FP32."""
    card = Card.load(folder / CARD_FILE)
    pixels = samples.on(card.canvas)
    expected = _reference(folder, card, pixels, source)
    faults = []
    for precision in ladder:
        try:
            # Half of the images stay unseen by calibration.
            converted = CONVERTERS[target](folder, card, precision, pixels[::2])
            parity = measure_parity(converted.network, pixels, expected, card)
            over = ", ".join(breaches(parity, precision))
        except (InvalidModel, RuntimeError) as error:
            over = str(error).strip().splitlines()[-1]
        if not over:
            build = Build(
                precision=precision,
                file=converted.file,
                device=device_name(target),
                verified=converted.on_target,
                parity=parity,
            )
            build.save(folder / BUILD_FILE)
            return build
        faults.append(f"in {precision}, {over}")
        log.warning("%s is not kept %s", folder.name, faults[-1])
        for file in folder.glob(f"model.{precision}.*"):
            file.unlink()
    raise InvalidModel(
        f"{folder.name} does not match its source, so nothing was installed: {'; '.join(faults)}."
    )


def _reference(folder: Path, card: Card, pixels: Array, source: Network | None) -> Array:
    import onnx

    wanted = f"uint8 `pixels` (batch, {', '.join(map(str, pixels.shape[1:]))})"
    try:
        graph = onnx.load(folder / ONNX_FILE, load_external_data=False).graph
        (given,), (result,) = graph.input, graph.output
        kind = given.type.tensor_type
        one_only = card.max_batch > 1 and kind.shape.dim[0].dim_value
        if (given.name, result.name, kind.elem_type) != (
            "pixels",
            "output",
            onnx.TensorProto.UINT8,
        ) or one_only:
            raise ValueError
        expected = (source or CpuNetwork(folder / ONNX_FILE, exact=True))(pixels)
    except Exception:  # ONNX, protobuf and OpenVINO each have their own.
        raise InvalidModel(
            f"{folder.name}: the graph must take {wanted} and give float32 `output`."
        ) from None
    if expected.shape[1:] != card.output.shape:
        raise InvalidModel(
            f"{folder.name} gives {expected.shape[1:]} for each image, but its card describes "
            f"{card.output.shape}."
        )
    return expected
