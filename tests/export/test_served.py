"""Other people's checkpoints, from `cuspid export` to a report from Triton."""

import cv2
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torchvision import transforms
from ultralytics import RTDETR, YOLO

import checkpoints
from cuspid import Client
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_ensemble.panoramic.checks import ADVICE, HEADS
from cuspid_ensemble.release import Release
from cuspid_export.convert import convert
from cuspid_export.samples import Samples
from cuspid_export.sources.detect import bring_in
from running import cuspid


@pytest.fixture(scope="module")
def exported(bundled, phantom_png, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    (folder / "sample.png").write_bytes(phantom_png)
    (folder / "vits").mkdir()
    torch.manual_seed(0)
    vits = {
        "foreign_object": checkpoints.timm_vit(2),
        "chin_position": checkpoints.torchvision_vit(3),
        "coverage": checkpoints.hugging_face_vit(
            folder / "vits" / "coverage", ["incomplete", "OK"]
        ),
    }
    torch.save(
        {"model_state_dict": vits["foreign_object"].state_dict()}, folder / "vits" / "foreign.pt"
    )
    torch.save(vits["chin_position"], folder / "vits" / "chin.pth")
    done = cuspid(
        *("export", "--yolo", checkpoints.trained(bundled, "yolo", folder / "yolo.pt")),
        *("--rtdetr", checkpoints.trained(bundled, "rtdetr", folder / "rtdetr.pt")),
        *("--quality", folder / "vits", "--samples", folder / "sample.png"),
        *("--precision", "fp32", "--out", folder / "models"),
    )
    assert "Installed as release 1" in done.stdout
    release = Release.current(folder / "models", "panoramic")
    with EmbeddedServer([release]) as server, Client(server.address) as client:
        yield folder, vits, client.analyze(phantom_png, detections=True)


@pytest.mark.parametrize(("name", "loader"), [("yolo", YOLO), ("rtdetr", RTDETR)])
def test_triton_gives_the_boxes_that_ultralytics_does(exported, phantom, name, loader):
    folder, _, report = exported

    colour = cv2.cvtColor(phantom, cv2.COLOR_GRAY2BGR)
    theirs = loader(folder / f"{name}.pt").predict(colour, conf=0.05, verbose=False)[0].boxes
    ours = [each for each in report.detections[name] if each.score >= 0.05]

    assert len(ours) == len(theirs) > 0
    assert np.array([each.box for each in ours]) == pytest.approx(theirs.xyxy.numpy(), abs=0.5)
    assert [each.score for each in ours] == pytest.approx(theirs.conf.tolist(), abs=0.002)
    assert report.models[name].evidence == "user-supplied"


def test_separate_vits_give_their_own_scores_and_the_rest_stay_bundled(exported, phantom):
    folder, vits, report = exported
    picture = Image.fromarray(phantom).convert("RGB")
    imagenet = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    papers = imagenet(transforms.ToTensor()(transforms.Resize((224, 224))(picture)))[None]
    own = transformers.ViTImageProcessor.from_pretrained(folder / "vits" / "coverage")

    expected = {
        n: 1 - vits[n](papers).softmax(1)[0, 0] for n in ("foreign_object", "chin_position")
    }
    expected["coverage"] = vits["coverage"](**own(picture, return_tensors="pt")).logits.softmax(1)[
        0, 0
    ]

    for name in ADVICE:
        check = report.quality[name]
        assert (check.evidence == "user-supplied") == (name in expected)
        if name in expected:
            assert check.score == pytest.approx(expected[name].item(), abs=0.005)
            assert check.value in HEADS[name]


def test_a_gfp_gan_converts_unchanged(phantom, tmp_path):
    from spandrel.architectures.GFPGAN import GFPGAN

    torch.manual_seed(0)
    settings = {"num_style_feat": 512, "channel_multiplier": 2, "num_mlp": 8, "narrow": 1}
    model = GFPGAN(out_size=512, input_is_latent=True, different_w=True, sft_half=True, **settings)
    torch.save({"params_ema": model.state_dict()}, tmp_path / "GFPGANv1.4.pth")

    source = bring_in("restore", tmp_path / "GFPGANv1.4.pth", tmp_path / "restore", [])
    build = convert(tmp_path / "restore", "cpu", ["fp32"], Samples([phantom], real=False), source)

    assert (source.architecture, source.output.shape) == ("GFP-GAN", (1, 512, 512))
    assert build.parity["raw_error"] < 0.01
