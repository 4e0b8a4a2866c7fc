import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.report import IMPACTED
from cuspid_training.box_labels import Labelled, oval_in
from cuspid_training.buried_teeth import bury_canines
from cuspid_training.detection_data import DetectionBatches

SIZE_WH = np.array([400, 200])
CENTRES = {"13": (0.38, 0.42), "23": (0.62, 0.42), "33": (0.56, 0.66), "43": (0.44, 0.66)}


def canine(number, shade=170):
    outline = oval_in(np.array(CENTRES[number]), np.array([0.03, 0.2]))
    image = np.full(SIZE_WH[::-1], 80, np.uint8)
    return cv2.fillPoly(image, [(outline * SIZE_WH).round().astype(np.int32)], shade), outline


@given(st.integers(0, 10**6), st.sampled_from(sorted(CENTRES)))
def test_a_canine_sinks_with_its_crown_towards_the_midline_and_its_outline_follows(seed, number):
    image, outline = canine(number)
    rng, moved = np.random.default_rng(seed), {}
    while not moved:
        changed, moved = bury_canines(image, {number: outline}, rng)

    buried, upper = moved[number], number < "30"
    crown, root = buried[outline[:, 1].argsort()[[-1, 0] if upper else [0, -1]]]
    assert (buried[:, 1].mean() < outline[:, 1].mean()) == upper
    assert (crown[0] - root[0]) * (0.5 - outline[:, 0].mean()) >= 0
    rows, columns = np.nonzero(changed > 122)
    assert (columns.mean(), rows.mean()) == pytest.approx(buried.mean(axis=0) * SIZE_WH, abs=4)


def test_a_canine_with_metal_stays():
    (image, outline), rng = canine("13", shade=255), np.random.default_rng(0)

    assert not any(bury_canines(image, {"13": outline}, rng)[1] for _ in range(20))


def test_a_buried_canine_is_labelled_as_impacted(tmp_path):
    image, outline = canine("13")
    image[:5, :100], image[-5:, :100] = 255, 0
    cv2.imwrite(str(tmp_path / "a.png"), image)
    sound = Labelled(tmp_path / "a.png", (), (), canines={"13": outline})
    batches = DetectionBatches(
        [(sound, 1)], (IMPACTED,), Canvas(width=256, height=128, fit="stretch")
    )

    assert 0 < len(batches.draw(40, np.random.default_rng(0))["bboxes"]) < 20
