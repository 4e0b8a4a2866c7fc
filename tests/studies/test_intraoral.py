from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st

from cuspid import Client
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.prepare import release_of
from cuspid_ensemble.cards import Card, Labeller
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.intraoral.conclude import classify, conclude
from cuspid_ensemble.intraoral.conditions import GROUPS, group_of
from cuspid_ensemble.release import Release
from cuspid_ensemble.study import INTRAORAL, PANORAMIC, Context
from cuspid_training.intraoral.cvapool import CVAPool
from cuspid_training.intraoral.job import sure_from
from cuspid_training.intraoral.network import Conditions, Options
from running import cuspid
from trained import SMALL

pool = CVAPool()


def gram_schmidt(vectors):
    """The paper's steps, in float64, on rows."""
    basis = []
    for difference in vectors[1:] - vectors[0]:
        rest = difference - sum(difference @ each * each for each in basis)
        if np.linalg.norm(rest) > 1e-9:
            basis.append(rest / np.linalg.norm(rest))
    return vectors[0] - sum(vectors[0] @ each * each for each in basis)


def pooled(vectors):
    return pool(torch.tensor(vectors.T[None], dtype=torch.float32))[0].numpy()


def test_the_papers_worked_example():
    vectors = 1 / (1 + np.exp(-np.array([[1, 1, 1], [1, 1, -1], [1, 5, 5]])))

    assert pooled(vectors) == pytest.approx([0.7311, 0, 0], abs=1e-4)


@given(st.integers(0, 999), st.integers(1, 49), st.integers(0, 20), st.sampled_from([1e-3, 1, 1e3]))
def test_it_matches_gram_schmidt_also_on_dependent_vectors(seed, count, mixtures, scale):
    rng = np.random.default_rng(seed)
    vectors = scale / (1 + np.exp(-rng.normal(size=(count, 200))))
    vectors = np.vstack([vectors, rng.dirichlet(np.ones(count), mixtures) @ vectors])

    assert pooled(vectors) == pytest.approx(gram_schmidt(vectors), abs=2e-4 * scale)


def dependent_maps():
    torch.manual_seed(0)
    some = torch.rand(1, 12, 3, dtype=torch.float64)
    return {
        "zeros": torch.zeros_like(some),
        "all equal": some[..., :1].repeat(1, 1, 4),
        "repeats": some.repeat(1, 1, 2),
        "nearly repeats": some.repeat(1, 1, 2) + 1e-7 * torch.rand(1, 12, 6),
        "more vectors than channels": torch.rand(1, 4, 9, dtype=torch.float64),
    }


@pytest.mark.parametrize("kind", dependent_maps())
def test_gradients_stay_small_and_true_on_dependent_vectors(kind):
    exact = dependent_maps()[kind].requires_grad_()
    single = exact.detach().float().requires_grad_()

    pool(single).sum().backward()

    assert single.grad.abs().max() < 10
    assert torch.autograd.gradcheck(pool, exact, eps=1e-9, atol=1e-4)


def test_half_precision_features_are_pooled_in_full_precision():
    features = torch.rand(2, 300, 7, 7, generator=torch.manual_seed(0)).bfloat16()

    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(pool(features), pool(features.float()))


@pytest.mark.parametrize(
    ("architecture", "activation", "bounds"),
    [
        ("efficientnet_b1", "sigmoid", (0, 1)),
        ("efficientnet_b2", "tanh", (-1, 1)),
        ("efficientnet_b3", "relu6", (0, 6)),
        ("tf_efficientnetv2_s", "swish", (-0.28, 99)),
    ],
)
def test_the_papers_networks_take_the_chosen_activation(architecture, activation, bounds):
    network, seen = Conditions(architecture, 20, Options(activation=activation)), []
    network.exact.register_forward_pre_hook(lambda _, given: seen.append(given[0]))

    with torch.no_grad():
        assert network(torch.rand(2, 1, 64, 64)).shape == (2, 20)

    assert bounds[0] <= seen[0].min() < bounds[0] + 0.3
    assert seen[0].max() <= bounds[1]


def test_the_twenty_conditions_each_have_one_group():
    conditions = [(name, group) for group, names in GROUPS.items() for name in names]

    assert len(conditions) == 20
    assert all(group_of(name) == group for name, group in conditions)


@pytest.mark.parametrize(
    ("probabilities", "label", "group"),
    [
        ([1 / 3] * 3, None, None),
        ([0.7, 0.1, 0.2], "cyst", "endodontics"),
        ([0.5, 0.45, 0.05], None, "endodontics"),
        ([0.1, 0.1, 0.8], "fracture", None),
    ],
)
def test_it_abstains_but_may_still_know_the_group(probabilities, label, group):
    groups = dict.fromkeys(("cyst", "pulpitis"), "endodontics")
    labeller = Labeller(classes=(*groups, "fracture"), groups=groups)

    answer = classify(np.array(probabilities), labeller, 0.6)

    assert (answer.label, answer.group) == (label, group)


@pytest.mark.parametrize(
    ("first", "second", "summary"),
    [
        ([0.9, 0.1, 0], [0.9, 0.1, 0], "Nothing found"),
        ([0.9, 0.1, 0], [0.1, 0.1, 0.8], "Findings withheld: unsure"),
        ([0.1, 0.9, 0], [0.1, 0.9, 0], "2 findings"),
    ],
)
def test_nothing_is_found_only_if_every_groups_classifier_says_healthy(first, second, summary):
    conditions = {"endodontics": "cyst", "prosthodontics": "crown"}
    release = Release(Path(), "intraoral", 1)
    vars(release)["cards"] = {
        group: Card.model_construct(
            output=Labeller(classes=("healthy", name, "other")), evidence="phantom", sha256="0"
        )
        for group, name in conditions.items()
    }
    outputs = dict(zip(conditions, np.array([[first], [second]]), strict=True))

    assert conclude(Context(options={}, image_wh=(9, 9)), outputs, release).summary == summary


def test_a_timm_file_gives_the_trunk_its_weights(tmp_path):
    colour = timm.create_model("test_efficientnet")
    torch.save(colour.state_dict(), path := tmp_path / "weights.pth")

    grey = Conditions("test_efficientnet", 2, Options(), str(path)).trunk

    assert torch.equal(grey.conv_stem.weight, colour.conv_stem.weight.sum(dim=1, keepdim=True))
    with pytest.raises(InvalidModel, match="cannot be taken from"):
        Conditions("efficientnet_b1", 2, Options(), str(path))


def test_the_threshold_is_where_answers_become_reliable():
    scores = np.linspace(0.5, 0.99, 50)

    assert [sure_from(scores, scores > edge) for edge in (0, 0.795, 1)] == [0.6, 0.8, 0.95]


def test_a_served_answer_names_its_group_and_the_missing_healthy_class(studies):
    report = studies.analyze(INTRAORAL.phantom(1001), study="intraoral")

    (finding,) = report.findings
    assert (finding.label, finding.group) == ("crown", "prosthodontics")
    assert [note.code for note in report.notes] == ["no_healthy_class"]
    assert report.models["conditions"].evidence == "phantom"


def test_what_is_no_intraoral_is_abstained_on_and_not_called_healthy(studies):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)

    for picture in (noise, PANORAMIC.phantom(1)):
        report = studies.analyze(picture, study="intraoral")
        assert (report.findings, report.summary) == ([], "Findings withheld: unsure")


def test_one_classifier_for_each_group_adds_up_in_one_release(drawn, tmp_path):
    changes = [f"--set={each}" for each in SMALL["intraoral"].split()]
    train = ["train", "intraoral", "--data", drawn / "intraoral", "--out", tmp_path, "--steps", 2]
    for network in ("groups", "endodontics"):
        done = cuspid(*train, *changes, "--set", f"network={network}", "--set", "batch=4")
        cuspid(*done.stdout.split("Next: cuspid ")[1].split(), cwd=tmp_path)

    release = release_of(tmp_path / "models", "intraoral")
    with EmbeddedServer([release]) as server, Client(server.address) as client:
        report = client.analyze(INTRAORAL.phantom(), study="intraoral")

    assert {name: list(each.probabilities) for name, each in report.classifications.items()} == {
        "groups": ["endodontics", "periodontics", "prosthodontics", "restorative_dentistry"],
        "endodontics": ["cyst", "other", "single_root_canal_treatment"],
    }
