import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cuspid import UnsuitableImage
from cuspid.cases import cases
from cuspid.synthetic import synthetic_input
from cuspid.walk import Input
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.imaging.enhance import enhance, entropy_table
from cuspid_ensemble.periapical.phantom import apex_of
from cuspid_training.evaluation.figures import bowker
from cuspid_training.periapical.network import Lesions, Options
from cuspid_training.periapical.regularisers import REGULARISERS, regularise


@given(st.integers(0, 999), st.integers(1, 256))
def test_the_entropy_curve_follows_the_papers_equations(seed, levels):
    image = np.random.default_rng(seed).integers(0, levels, (20, 30)).astype(np.uint8)
    shares = [np.mean(image == level) for level in range(256)]
    alpha = image.var() / (255**2 / 4)
    curve = [alpha * (-p * math.log2(p) if p else 0) + (1 - alpha) * 8 / 256 for p in shares]

    expected = 255 * np.cumsum(curve) / sum(curve)

    assert entropy_table(image) == pytest.approx(expected, abs=0.501)


def test_enhancement_draws_an_edge_dark_on_a_bright_ground():
    step = np.tile(np.repeat(np.array([0, 255], np.uint8), 4), (4, 1))

    # The two levels equalise to 128 and 255, so the edge's gradient is 127.
    assert enhance(step)[0].tolist() == pytest.approx([230] * 3 + [128, 153] + [255] * 3, abs=1)


def test_the_18_regularisers_bear_the_papers_numbers_and_all_differ():
    probabilities = torch.tensor([[0.9, 0.1]], requires_grad=True)
    weights = [torch.tensor([3.0, -4.0], requires_grad=True)]

    terms = {number: regularise(number, probabilities, weights) for number in REGULARISERS}
    terms[13].backward()

    entropy, soft = -(0.9 * math.log(0.9) + 0.1 * math.log(0.1)), 1 / (1 + math.exp(-0.8))
    expected = {
        1: entropy * 7,
        5: 0.82 * 25,
        9: math.sqrt(0.41) * (3.5 + 6.25),
        13: (soft**2 + (1 - soft) ** 2) * 7,
    }
    assert {n: terms[n].item() * math.log(2) for n in expected} == pytest.approx(expected)
    assert len({round(each.item(), 4) for each in terms.values()}) == 18
    assert probabilities.grad is None
    assert weights[0].grad.sign().tolist() == [1, -1]


@pytest.mark.parametrize("seed", range(4))
def test_the_heat_map_is_grad_cam_as_autograd_gives_it(seed):
    torch.manual_seed(seed)
    network = Lesions(Canvas(width=192, height=112, fit="stretch"), Options(narrowing=8)).eval()
    pixels = torch.rand(3, 1, 112, 192)

    maps = network.maps(pixels)
    logits = network.head(maps)[0]
    (gradient,) = torch.autograd.grad((logits[:, 1] - logits[:, 0]).sum(), maps)
    signed = (gradient.mean(dim=(2, 3), keepdim=True) * maps).sum(dim=1).flatten(1)

    with torch.no_grad():
        for sign in (1, -1):  # Both sides of the ReLU are then compared.
            heat = network(pixels)[:, 2:]
            assert torch.allclose(heat, (sign * signed).relu(), atol=1e-4 * signed.abs().max())
            network.last.weight.neg_()


def test_the_served_heat_lies_on_the_lesion_in_each_slice(studies):
    misses = []
    for pair in range(1000, 1020, 2):
        report = studies.analyze(synthetic_input("periapical", pair), study="periapical")
        for seed, heat_map in enumerate(report.heat_maps, start=2 * pair):
            heat = np.array(heat_map.values)
            hottest = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
            misses.append(np.abs(hottest[::-1] - apex_of(seed)))

    assert (np.median(misses, axis=0) < 0.25).all()


def test_the_slices_order_changes_no_verdict_and_one_slice_is_refused(studies):
    coronal, sagittal = synthetic_input("periapical", 1000)

    one, other = (
        studies.analyze(p, study="periapical") for p in ((coronal, sagittal), [sagittal, coronal])
    )

    assert one.findings == other.findings != []
    assert one.heat_maps[0].values == other.heat_maps[1].values
    for wrong in (coronal, (coronal, coronal), (coronal, sagittal, coronal)):
        with pytest.raises(UnsuitableImage, match="two slices"):
            studies.analyze(wrong, study="periapical")


@pytest.mark.parametrize(
    ("names", "named", "grouped"),
    [
        ("", False, []),
        ("a.png b.png", True, ["a.png b.png"]),
        ("a.png b.png", False, ["a.png", "b.png"]),
        ("x_sag.png y.png", True, ["y.png x_sag.png"]),
        ("1_coronal.png 2_coronal.png", True, ["1_coronal.png", "2_coronal.png"]),
        (
            "1_Sagittal.dcm 2_cor.png 1_CORONAL.png",
            False,
            ["1_CORONAL.png 1_Sagittal.dcm", "2_cor.png"],
        ),
        ("coronal/7.png sagittal/7.png", False, ["coronal/7.png sagittal/7.png"]),
        ("a/coronal b/sagittal", False, ["a/coronal", "b/sagittal"]),
        ("7.coronal 7.sagittal", False, ["7.coronal 7.sagittal"]),
        ("record.png resagd.png", False, ["record.png", "resagd.png"]),
    ],
)
def test_files_are_paired_by_their_names(names, named, grouped):
    files = [Input(Path(each), Path(each), named=named) for each in names.split()]

    assert [" ".join(map(str, each.files)) for each in cases(files, "periapical")] == grouped


def test_bowkers_test():
    table = {("a", "a"): 50, ("a", "b"): 10, ("b", "a"): 2, ("a", "c"): 3, ("c", "a"): 3}

    tested = bowker([pair for pair, count in table.items() for _ in range(count)])

    # With two degrees of freedom, the tail of chi-squared is exp(-x / 2).
    assert tested["bowker_chi2"].value == pytest.approx(64 / 12, abs=1e-4)
    assert tested["bowker_p"].value == pytest.approx(math.exp(-32 / 12), abs=1e-4)
    assert bowker([("a", "a")])["bowker_p"].value == 1
