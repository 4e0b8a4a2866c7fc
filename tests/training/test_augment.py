import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.panoramic.checks import HEADS
from cuspid_training.augment import random_view
from cuspid_training.axes import tooth_axes
from cuspid_training.box_labels import Labelled, oval_in
from cuspid_training.class_labels import Classified
from cuspid_training.detection_data import DetectionBatches
from cuspid_training.quality_data import UNKNOWN, QualityBatches, class_weights


@given(st.integers(0, 10**6), st.integers(150, 360), st.integers(90, 170))
def test_labels_move_with_the_picture(seed, x, y):
    image, view = np.zeros((256, 512), np.uint8), random_view(np.random.default_rng(seed))
    cv2.circle(image, (x, y), 4, 255, -1)

    moments = cv2.moments(view.apply(image, (400, 220))[0])

    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert view.move(np.array([x, y]) + 0.5, (512, 256), (400, 220)) == pytest.approx(
        centre + 0.5, abs=0.7
    )


def test_a_mirrored_tooth_changes_its_number(phantom_png, tmp_path):
    (tmp_path / "a.png").write_bytes(phantom_png)
    tooth = Labelled(
        tmp_path / "a.png", ("46",), (oval_in(np.array([0.25, 0.6]), np.array([0.05, 0.2])),)
    )
    batches = DetectionBatches(
        [(tooth, 1)], ("46", "36"), Canvas(width=128, height=64, fit="stretch")
    )

    batch = batches.draw(24, np.random.default_rng(0))

    assert batch["cls"].unique().tolist() == [0, 1]
    assert (batch["cls"][:, 0] == (batch["bboxes"][:, 0] > 0.5)).all()


def test_axes_run_from_crown_to_root_and_a_bud_has_none():
    shapes = {16: (30, 60), 47: (30, 60), 38: (60, 30), 48: (36, 24), 27: (40, 42)}
    outlines = [oval_in(np.array([100, 100]), np.array(size)) for size in shapes.values()]

    axes = tooth_axes(list(shapes), outlines)

    assert axes[:3, 0] == pytest.approx(np.array([[100, 130], [100, 70], [70, 100]]), abs=0.1)
    assert np.isnan(axes[3:]).all()


def test_sampler_and_loss_together_undo_an_imbalance_once():
    weights = class_weights(np.array([0] * 899 + [1] * 99 + [UNKNOWN] * 500), 2)

    assert (weights[1] / weights[0]) ** 2 == pytest.approx(9)


def test_a_check_without_a_label_is_not_taught_faults_alone(phantom_png, tmp_path):
    (tmp_path / "a.png").write_bytes(phantom_png)
    labelled = [Classified(tmp_path / "a.png", "train", {"coverage": 0})]
    batches = QualityBatches(labelled, [], {}, Canvas(width=256, height=128, fit="stretch"))

    taught = dict(zip(HEADS, batches.draw(60, np.random.default_rng(0))[1].T, strict=True))

    assert set(taught["foreign_object"]) == {UNKNOWN}
    assert {0, 1} <= set(taught["coverage"])
