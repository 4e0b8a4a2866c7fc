"""Each recipe, briefly, from a clinic's own labels to a served model."""

import numpy as np
import pytest
import torch

from cuspid import Client
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_ensemble.errors import InvalidModel
from cuspid_export.export import Order, export
from cuspid_export.torch_onnx import stored_weights
from cuspid_training.loop import fit
from cuspid_training.recipe import Recipe
from cuspid_training.train import train_network
from labelling import yolo_folder
from running import cuspid


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return yolo_folder(tmp_path_factory.mktemp("clinic"))


def train(name, folder, out, labels=None, steps=2):
    recipe = Recipe.find(name).adapted(folder, labels, None, steps).model_copy(update={"batch": 2})
    return train_network(recipe, folder, out)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path):
    recipe = Recipe.find("yolo").model_copy(update={"steps": 150})

    def run(checkpoint, fail_at=None):
        torch.manual_seed(0)
        model, calls = torch.nn.Linear(3, 1), iter(range(1, 999))

        def loss(rng):
            if next(calls) == fail_at:
                raise KeyboardInterrupt
            return (model(torch.tensor(rng.random(3), dtype=torch.float32)) - 1).square().sum()

        fit(model, loss, recipe, tmp_path / checkpoint)
        return model.weight.tolist(), next(calls) - 1

    with pytest.raises(KeyboardInterrupt):
        run("broken", fail_at=120)

    assert run("broken") == (run("whole")[0], 50)
    recipe = recipe.model_copy(update={"steps": 151})
    with pytest.raises(InvalidModel, match="other settings"):
        run("whole")


def test_a_clinic_adapts_the_bundled_detector(folder, bundled, tmp_path):
    done = cuspid("train", "yolo", "--data", folder, "--out", tmp_path, "--steps", 2)

    before, after = (
        stored_weights(f / "model.onnx") for f in (bundled.folder("yolo"), tmp_path / "yolo")
    )
    moved = max(
        (after[name] - value).abs().max() for name, value in before.items() if value.ndim > 1
    )
    assert 0 < moved < 0.01
    assert "ap50 on val: 1.000" in done.stdout


def test_trained_networks_and_a_restorer_are_served(folder, bundled, client, phantom, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "image;split;Coverage\nimages/train/0.png;train;ok\nimages/val/0.png;val;ok\n"
    )
    cards = {name: train(name, folder, tmp_path) for name in ("rtdetr", "restore")}
    cards["quality"] = train("quality", folder, tmp_path, labels)

    order = Order("panoramic", "cpu", bundled, {name: tmp_path / name for name in cards})
    with (
        EmbeddedServer([export(order, tmp_path / "models")]) as server,
        Client(server.address) as own,
    ):
        report = own.analyze(phantom)

    assert {report.models[name].evidence for name in cards} == {"user-supplied"}
    assert cards["rtdetr"].training_data[:-1] == bundled.cards["rtdetr"].training_data
    assert cards["restore"].validation["psnr"] > 25
    usual = client.analyze(phantom)
    assert report.teeth == usual.teeth  # Only the detectors see the restored picture.
    assert np.array(sorted(each.box for each in report.findings[:2])) == pytest.approx(
        np.array(sorted(each.box for each in usual.findings)), abs=15
    )
    assert report.quality["coverage"].value == "not_assessed"  # One val image validates nothing.


def test_a_learning_rate_that_the_user_sets_is_not_quartered(folder):
    recipe, given = Recipe.find("yolo"), {"learning_rate": "0.01"}

    adapted = recipe.changed(given).adapted(folder, None, None, None, keep=given)

    assert (adapted.learning_rate, adapted.steps) == (0.01, recipe.steps // 5)
