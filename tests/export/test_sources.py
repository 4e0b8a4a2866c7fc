import pickle
import shutil

import numpy as np
import pytest
import torch

import checkpoints
from cuspid_ensemble.cards import Card
from cuspid_ensemble.errors import InvalidModel, InvalidOptions
from cuspid_ensemble.runtimes.cpu import CpuNetwork
from cuspid_ensemble.study import PANORAMIC
from cuspid_export.convert import convert
from cuspid_export.export import Order, export
from cuspid_export.samples import Samples
from cuspid_export.sources.detect import bring_in, quality_sources


@pytest.fixture(scope="module")
def samples(phantom):
    return Samples([phantom, phantom[100:, ::-1].copy()], real=False)


@pytest.mark.parametrize("architecture", ["yolov9t", "yolov10n", "yolo11n", "yolo26n", "rtdetr-l"])
def test_ultralytics_families_convert_unchanged(architecture, samples, tmp_path):
    path = checkpoints.untrained(architecture, tmp_path / "best.pt", ("Impacted Tooth", "implant"))

    source = bring_in("yolo", path, tmp_path / "yolo", [0.5])
    build = convert(tmp_path / "yolo", "cpu", ["fp32"], samples, source)

    card = Card.load(tmp_path / "yolo" / "card.json")
    assert card.output.classes == ("impacted_tooth", "implant")
    assert (card.canvas.width, card.canvas.height) == (128, 128 if "detr" in architecture else 64)
    assert build.parity["raw_error"] < 0.002


def test_a_hugging_face_rtdetr_keeps_its_own_preprocessing(phantom, samples, tmp_path):
    import transformers
    from PIL import Image

    folder = checkpoints.hugging_face_rtdetr(tmp_path / "hf")
    bring_in("rtdetr", folder, tmp_path / "rtdetr", [])
    card = Card.load(tmp_path / "rtdetr" / "card.json")
    given = transformers.RTDetrImageProcessor.from_pretrained(folder)(
        Image.fromarray(phantom).convert("RGB"), return_tensors="pt"
    )
    pixels = samples.on(card.canvas)[:1]
    network = transformers.RTDetrForObjectDetection.from_pretrained(folder)
    theirs = network(torch.from_numpy(pixels).repeat(1, 3, 1, 1) / 255)

    ours = CpuNetwork(tmp_path / "rtdetr" / "model.onnx", exact=True)(pixels)

    assert card.output.classes == ("impacted_tooth", "implant")
    assert pixels[0, 0] == pytest.approx(given["pixel_values"][0, 0].numpy() * 255, abs=1.01)
    assert np.sort(ours[0, :, 4]) == pytest.approx(
        np.sort(theirs.logits[0, :, 0].sigmoid().detach()), abs=0.001
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return exec, (f"open({str(self.path)!r}, 'w')",)


@pytest.mark.parametrize("where", ["pickle", "bare pickle", "activation", "layer"])
def test_a_checkpoint_runs_no_code(where, tmp_path):
    path, sprung = checkpoints.untrained("yolov8n", tmp_path / "best.pt"), tmp_path / "sprung"
    content = torch.load(path, weights_only=False)
    if where == "activation":
        content["ema"].yaml["activation"] = f"open({str(sprung)!r}, 'w')"
    elif where == "layer":
        content["ema"].yaml["backbone"][0][2:] = "torch_safe_load", [str(sprung)]
    else:
        content["extra"] = Trap(sprung)
    torch.save(content, path)
    if where == "bare pickle":
        path.write_bytes(pickle.dumps(Trap(sprung)))

    with pytest.raises(InvalidModel):
        bring_in("yolo", path, tmp_path / "yolo", [])
    assert not sprung.exists()


def test_what_cannot_be_used_says_what_to_do(bundled, tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), other := tmp_path / "other.pt")
    (cut := tmp_path / "cut.pt").write_bytes(other.read_bytes()[:500])
    shutil.copyfile(bundled.folder("yolo") / "model.onnx", bare := tmp_path / "bare.onnx")
    shutil.copytree(bundled.folder("yolo"), swapped := tmp_path / "swapped")
    shutil.copyfile(bundled.folder("rtdetr") / "model.onnx", swapped / "model.onnx")
    cats = checkpoints.untrained("yolov8n", tmp_path / "cats.pt", ("cat",))

    for name, path, advice in [
        ("yolo", other, "Give the best.pt"),
        ("yolo", cut, "Save it again"),
        ("yolo", bare, "needs a card.json"),
        ("yolo", swapped, "not the file that its card describes"),
        ("yolo", bundled.folder("quality"), "must be a detector"),
        ("yolo", cats, "no class in common.*--rename"),
        ("teeth", bundled.folder("yolo"), "32 FDI numbers"),
        ("coverage", other, "not a ViT"),
        ("restore", other, "spandrel"),
    ]:
        with pytest.raises(InvalidModel, match=advice):
            export(Order("panoramic", "cpu", bundled, {name: path}), tmp_path / "models")
    with pytest.raises(InvalidOptions, match="--samples"):
        export(Order("panoramic", "cpu", bundled, precision="int8"), tmp_path / "models")
    assert not (tmp_path / "models").exists()


def test_quality_checkpoints_are_matched_to_checks_by_name(bundled, tmp_path):
    for name in ("C5_chin_best.pth", "tongue-position.pt", "notes.txt", "both_head_chin/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    with pytest.raises(InvalidModel, match="Say which check"):
        quality_sources([str(tmp_path)])
    shutil.rmtree(tmp_path / "both_head_chin")
    assert quality_sources([str(tmp_path), "coverage=c.pt", str(bundled.folder("quality"))]) == {
        "chin_position": tmp_path / "C5_chin_best.pth",
        "tongue_position": tmp_path / "tongue-position.pt",
        "coverage": type(tmp_path)("c.pt"),
        "quality": bundled.folder("quality"),
    }
    assert set(quality_sources([str(tmp_path)])) < set(PANORAMIC.networks)
