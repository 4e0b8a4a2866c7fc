import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cuspid_ensemble.answers import Answer
from cuspid_ensemble.cards import Head
from cuspid_ensemble.panoramic.angulation import winter_angle, winter_class
from cuspid_ensemble.panoramic.checks import HEADS
from cuspid_ensemble.panoramic.measure import measure
from cuspid_ensemble.panoramic.numbering import ARCHES, NumberedTooth, align, number_teeth
from cuspid_ensemble.panoramic.quality import judge


def tooth(crown, root, axis_score=1.0):
    return NumberedTooth(0.9, np.zeros(4), np.array(crown), np.array(root), axis_score)


def mouth(left=1.0, front=1.0, curve=0.1, tilt=0.0):
    teeth = {}
    for quadrant, side, up in ((1, -1, -1), (2, 1, -1), (3, 1, 1), (4, -1, 1)):
        edge = 0.0
        for place, width in enumerate([7, 6, 7, 7, 7, 10, 10], start=1):
            width *= front if place <= 3 else left if side > 0 else 1
            x, edge = side * (edge + width / 2), edge + width
            y = -curve * x**2 / 49 - x * math.tan(math.radians(tilt)) + up
            teeth[quadrant * 10 + place] = tooth((x, y), (x, y + 20 * up))
    return teeth


@given(arrays(float, st.tuples(st.integers(0, 4), st.integers(1, 5)), elements=st.floats(0, 1)))
def test_alignment_is_the_best_that_keeps_the_order(gains):
    best = max(
        gains[list(rows), list(columns)].sum()
        for count in range(min(gains.shape) + 1)
        for rows in combinations(range(gains.shape[0]), count)
        for columns in combinations(range(gains.shape[1]), count)
    )

    assert sum(gains[pair] for pair in align(gains)) == pytest.approx(best)


@given(st.integers(0, 2**32 - 1), st.integers(0, 60))
def test_any_output_gives_numbers_in_the_order_of_the_arch(bundled, seed, count):
    card, rng = bundled.cards["teeth"], np.random.default_rng(seed)
    raw = np.zeros(card.output.shape)
    raw[:2, :count] = rng.uniform(20, 260, (2, count))
    raw[2:4, :count] = rng.uniform(8, 50, (2, count))
    raw[4:36, :count] = rng.random((32, count)) ** 8

    teeth = number_teeth(raw, card, (2000, 1000))

    assert bool(teeth) == bool(count)
    for arch in ARCHES:
        middles = [teeth[n].xyxy[[0, 2]].mean() for n in arch if n in teeth]
        assert middles == sorted(middles)


@pytest.mark.parametrize(
    ("number", "crown", "expected"),
    [
        (38, (0, -10), "vertical"),
        (38, (-7, -7), "mesioangular"),
        (48, (-7, -7), "distoangular"),
        (48, (10, 0), "horizontal"),
        (18, (7, 7), "mesioangular"),
        (28, (7, 7), "distoangular"),
    ],
)
def test_winters_class(number, crown, expected):
    upright = (0, 10 if number < 30 else -10)
    teeth = {number: tooth(crown, (0, 0)), number - 1: tooth(upright, (0, 0))}

    assert winter_class(winter_angle(teeth, number)) == expected


def test_no_angle_without_both_axes():
    third, second = tooth((-7, -7), (0, 0)), tooth((0, -10), (0, 0))

    assert winter_angle({38: third}, 38) is None
    assert winter_angle({38: tooth((-7, -7), (0, 0), 0.05), 37: second}, 38) is None
    assert winter_angle({33: third, 32: second}, 33) is None


def test_half_formed_roots_are_enough_for_an_angle():
    teeth = {38: tooth((-7, -7), (0, 0), 0.2), 37: tooth((0, -10), (0, 0))}

    assert winter_angle(teeth, 38) == pytest.approx(45)


def test_measurements_recover_the_distortion():
    assert measure(mouth())["left_to_right_width"] == pytest.approx(1)
    assert measure(mouth(left=1.2))["left_to_right_width"] == pytest.approx(1.18, abs=0.02)
    assert measure(mouth(tilt=4))["occlusal_tilt_deg"] == pytest.approx(4)
    assert measure(mouth(curve=-0.2))["occlusal_curve"] == pytest.approx(-0.2)
    narrow, usual = (measure(mouth(front=each))["front_to_back_width"] for each in (0.8, 1))
    assert narrow / usual == pytest.approx(0.82, abs=0.02)


@pytest.mark.parametrize(
    ("check", "distortion", "fault"),
    [
        ("symmetry", {}, "ok"),
        ("symmetry", {"left": 1.3}, "asymmetric"),
        ("symmetry", {"tilt": -5}, "asymmetric"),
        ("head_position", {"front": 0.7}, "too_far_forward"),
        ("head_position", {"front": 1.3}, "too_far_back"),
        ("chin_position", {"curve": -0.1}, "too_high"),
        ("chin_position", {"curve": 0.35}, "too_low"),
    ],
)
def test_each_measured_fault_comes_with_its_correction(bundled, check, distortion, fault):
    verdict = judge({}, measure(mouth(**distortion)), bundled.cards["teeth"].output.norms)[check]

    assert (verdict.value, verdict.evidence) == (fault, "measurement")
    assert bool(verdict.advice) == (fault != "ok")


def test_too_few_teeth_and_an_unvalidated_head_give_a_score_but_no_verdict(bundled):
    head = Head(name="symmetry", classes=HEADS["symmetry"], evidence="simulated", validated=False)
    few = {number: each for number, each in mouth().items() if number % 10 <= 2}

    verdict = judge(
        {"symmetry": Answer(head, np.array([0.1, 0.9]))},
        measure(few),
        bundled.cards["teeth"].output.norms,
    )["symmetry"]

    assert (verdict.value, verdict.score, verdict.advice) == ("not_assessed", 0.9, None)
