import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.runtimes.cpu import CpuNetwork, has_int8
from cuspid_ensemble.study import PANORAMIC
from cuspid_export import targets
from cuspid_export.convert import convert
from cuspid_export.cpu_int8 import quantise
from cuspid_export.export import Order, export
from cuspid_export.parity import breaches, measure_parity
from cuspid_export.samples import Samples


@pytest.fixture(scope="module")
def samples():
    return Samples.gather((), PANORAMIC)


@pytest.fixture(scope="module", params=["yolo", "rtdetr", "teeth"])
def detector(request, bundled, samples):
    card = bundled.cards[request.param]
    pixels = samples.on(card.canvas)
    network = CpuNetwork(bundled.folder(request.param) / "model.onnx", exact=True)
    return card, network, pixels, network(pixels)


def damaged(detector, damage):
    card, network, pixels, expected = detector

    def converted(batch):
        output = network(batch)
        damage(output.transpose(0, 2, 1) if card.output.layout == "yolo" else output)
        return output

    return " ".join(breaches(measure_parity(converted, pixels, expected, card), "fp16"))


def test_an_unchanged_network_passes_with_boxes_compared(detector):
    card, network, pixels, expected = detector

    parity = measure_parity(network, pixels, expected, card)

    assert parity.pop("boxes_compared") >= 3
    assert set(parity.values()) == {0}


def test_each_kind_of_damage_is_named(detector):
    def shift(rows):
        rows[..., 0] += rows[..., 2] / 2

    def dim(rows):
        rows[..., 4 : 4 + len(detector[0].output.classes)] *= 0.7

    def first_answers_for_all(rows):
        rows[:] = rows[:1] if len(rows) == 1 else 0

    assert "boxes lost" in damaged(detector, shift)
    assert "score drift" in damaged(detector, dim)
    assert "boxes lost" in damaged(detector, first_answers_for_all)
    assert "raw error" in damaged(detector, lambda rows: rows.fill(np.nan))


def test_a_damaged_conversion_is_not_installed(bundled, tmp_path, monkeypatch):
    def spoiling(folder, card, precision, calibration):
        model = onnx.load(folder / "model.onnx")
        weights = model.graph.initializer[0]
        weights.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(weights), weights.name))
        return targets.Converted("model.onnx", CpuNetwork(model.SerializeToString()))

    monkeypatch.setitem(targets.CONVERTERS, "cpu", spoiling)

    with pytest.raises(InvalidModel, match=r"yolo does not match.*raw error 0\.\d+ \(limit"):
        export(Order("panoramic", "cpu", bundled), tmp_path / "models")
    assert not (tmp_path / "models").exists()


@pytest.mark.skipif(not has_int8(), reason="this CPU has no VNNI")
def test_int8_is_kept_only_where_parity_holds(bundled, data, tmp_path):
    real = Samples.gather([data / "full-size"], PANORAMIC)
    # Calibration takes every other image, so here it sees only blanks.
    blind = Samples([each for p in real.pictures[:2] for each in (p * 0, p)], real=True)
    for name in ("real", "blind"):
        shutil.copytree(bundled.folder("yolo"), tmp_path / name)

    good = convert(tmp_path / "real", "cpu", ["int8", "fp32"], real)
    bad = convert(tmp_path / "blind", "cpu", ["int8", "fp32"], blind)

    assert (tmp_path / "real" / "model.int8.xml").exists() == (good.precision == "int8")
    assert breaches(good.parity, good.precision) == []
    assert bad.precision == "fp32"
    assert not list((tmp_path / "blind").glob("*int8*"))


@pytest.mark.skipif(not has_int8(), reason="this CPU has no VNNI")
def test_int8_leaves_an_rtdetrs_box_arithmetic_alone(bundled, samples, tmp_path):
    card, source = bundled.cards["rtdetr"], bundled.folder("rtdetr") / "model.onnx"
    pixels = samples.on(card.canvas)

    quantise(source, card, pixels, tmp_path / "int8.xml")

    expected = CpuNetwork(source, exact=True)(pixels)
    parity = measure_parity(CpuNetwork(tmp_path / "int8.xml"), pixels, expected, card)
    assert parity["boxes_compared"] > parity["boxes_lost"] == 0
