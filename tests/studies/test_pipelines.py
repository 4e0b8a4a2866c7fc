"""What holds for all three studies, from a folder of phantoms to a served model."""

import json
import shutil
from importlib import import_module

import numpy as np
import pytest
import torch

from cuspid import Client
from cuspid.inputs import files_of
from cuspid.synthetic import synthetic_input
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.prepare import release_of
from cuspid_ensemble.errors import InvalidModel, InvalidOptions
from cuspid_ensemble.report import Options
from cuspid_ensemble.study import STUDIES
from cuspid_export.torch_onnx import FromPixels
from cuspid_training.evaluation.page import render
from cuspid_training.loop import Watch, fit
from running import cuspid, json_lines
from trained import SMALL, small


@pytest.mark.parametrize("study", SMALL)
def test_it_clearly_beats_chance_on_unseen_phantoms(study, drawn, studies):
    scoring = import_module(f"cuspid_training.{study}.evaluate")

    evaluation = scoring.evaluate(studies, scoring.read([drawn / study], "test", None))

    figures = {k: v for each in evaluation.sections.values() for k, v in each.figures.items()}
    assert evaluation.images == 30
    assert figures["accuracy"].low > figures["majority_accuracy"].high
    assert all(figures[name].value > 0.85 for name in figures.keys() & {"auc", "ap50"})
    assert "not clinical accuracy" in render(evaluation)


@pytest.mark.parametrize("study", SMALL)
def test_triton_gives_the_torch_models_answers(study, drawn, trained, studies):
    recipe, release = small(study), release_of(trained / "models", study)
    network = import_module(f"cuspid_training.{study}.job").StudyJob(recipe, drawn / study).network
    saved = torch.load(trained / f"{recipe.network}.checkpoint", map_location="cpu")
    network.load_state_dict(saved["model"] | saved["best"])

    for case in (synthetic_input(study, seed) for seed in range(2000, 2010)):
        context, tensors = STUDIES[study].prepare(files_of(case, study), Options(), release)
        with torch.no_grad():
            raw = FromPixels(network).eval()(torch.from_numpy(tensors[recipe.network])).numpy()
        expected = STUDIES[study].conclude(context, tensors | {recipe.network: raw}, release)

        served = studies.analyze(case, study=study)

        ours, theirs = (each.classifications[recipe.network] for each in (served, expected))
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=0.05)
        boxes = [sorted(f.box for f in each.findings) for each in (served, expected)]
        assert np.array(boxes[0]) == pytest.approx(np.array(boxes[1]), abs=1.5)
        for one, other in zip(served.heat_maps, expected.heat_maps, strict=True):
            assert not served.findings or np.allclose(one.values, other.values, atol=0.05)


def test_one_command_goes_from_a_folder_to_a_model_beside_the_bundled_one(tmp_path):
    def run(*arguments, **options):
        return cuspid(*arguments, cwd=tmp_path, **options)

    run("phantoms", "periapical", "--out", "roots", "--count", 14)
    pair = [f"roots/test/lesion/6_{view}.png" for view in ("coronal", "sagittal")]
    (line,) = json_lines(run("analyze", *pair, "--study", "periapical", "--json", status=1))
    command = line["error"]["message"].split("`")[1].replace("DIR", "roots").split()[1:]

    done = run(*command, "--set", "narrowing=16", "--steps", 2)

    assert "says nothing of real images" in done.stdout
    with_it = ["--study", "periapical", "--models", "models", "--json"]
    (line,) = json_lines(run("analyze", *pair, *with_it, "--out", "results"))
    assert [each["view"] for each in line["heat_maps"]] == ["coronal", "sagittal"]
    assert sorted(each.suffix for each in (tmp_path / "results").glob("6*")) == [".json", ".png"]
    assert release_of(tmp_path / "models", "panoramic") == release_of(None, "panoramic")


def test_evaluate_compares_two_models_and_bench_takes_pairs(drawn, trained, all_studies, tmp_path):
    given = [drawn / "periapical", "--study", "periapical", "--server", all_studies.address]
    given += ["--json", "--out", tmp_path]

    scored = json.loads(cuspid("evaluate", *given, "--against", trained / "models").stdout)
    timed = json.loads(cuspid("bench", *given, "--seconds", 0.1, "--concurrency", 1).stdout)

    figures = scored["sections"]["lesion"]["figures"]
    assert figures["other_accuracy"] == figures["accuracy"]
    assert figures["always_lesion_f1"]["value"] == pytest.approx(2 / 3, abs=1e-4)
    assert (figures["other_bowker_p"]["value"], timed["runs"][0]["failed"]) == (1, 0)


def test_the_search_for_serving_settings_leaves_a_repository_that_serves(trained, tmp_path):
    models = shutil.copytree(trained / "models", tmp_path / "models")
    brief = ["--seconds", 0.1, "--concurrency", 1, "--json", "--out", tmp_path]

    done = cuspid("bench", "--study", "sinus", "--models", models, "--search", *brief)

    assert "batch_delay_us=2000" in done.stderr
    assert json.loads(done.stdout)["runs"][0]["failed"] == 0


def test_a_study_that_is_not_served_loads_nothing(trained):
    release = release_of(trained / "models", "sinus")

    with EmbeddedServer([release]) as server, Client(server.address) as client:
        loaded = [each.name for each in client.triton.get_inference_statistics().model_stats]

    assert {name.split("_")[0] for name in loaded} == {"sinus"}


def test_training_stops_early_on_its_best_weights_and_resumes_only_on_its_own_images(tmp_path):
    recipe, model, weights = small("sinus", steps="300", patience="2"), torch.nn.Linear(1, 1), []

    def val_loss():
        weights.append(model.weight.item())
        return [3, 1, 2, 2, 0][len(weights) - 1]

    def train(data):
        fit(model, lambda _: model.weight.sum(), recipe, tmp_path / "run", Watch(val_loss, data))
        return model.weight.item(), len(weights)

    assert train("these") == train("these") == (weights[1], 4)
    with pytest.raises(InvalidModel, match="other settings or images"):
        train("others")


@pytest.mark.parametrize("change", ["regulariser=19", "regularizer=1", "network=yolo", "width=100"])
def test_a_wrong_setting_is_named(change, drawn):
    job = import_module("cuspid_training.periapical.job").StudyJob

    with pytest.raises(InvalidOptions, match=r"regulariser|network must be|multiples"):
        job(small("periapical", **dict([change.split("=")])), drawn / "periapical")
