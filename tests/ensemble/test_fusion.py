import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Card, Detector
from cuspid_ensemble.detections import Detections, decode
from cuspid_ensemble.fusion import SURE, fuse
from cuspid_ensemble.release import HIGHEST_THRESHOLD, Fusion

SIZE = (2000, 1000)
TOOTH = (100, 100, 200, 200)
CLASSES = {"yolo": ("tooth", "implant"), "rtdetr": ("tooth",)}


def boxes(*rows, label="tooth"):
    table = np.array(sorted(rows, key=lambda row: -row[4]), float).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4], np.array([label] * len(rows), str))


def fused(yolo, rtdetr, **settings):
    return fuse({"yolo": yolo, "rtdetr": rtdetr}, CLASSES, SIZE, Fusion(**settings))


def test_a_healthy_mouth_gives_no_boxes():
    assert len(fused(boxes(), boxes())) == 0


def test_boxes_are_averaged_by_score_and_weight():
    result = fused(boxes((*TOOTH, 0.9)), boxes((110, 100, 210, 200, 0.6)), weights={"yolo": 2})

    assert result.xyxy == pytest.approx(np.array([[102.5, 100, 202.5, 200]]), abs=0.01)
    assert result.scores == pytest.approx([0.8])


def test_two_boxes_from_one_model_are_one_vote():
    result = fused(boxes((*TOOTH, 0.9), (104, 100, 204, 200, 0.9)), boxes((*TOOTH, 0.86)))

    assert result.scores == pytest.approx([0.88])


def test_faint_duplicates_do_not_drag_the_score_down():
    crowd = boxes((*TOOTH, 0.9), (103, 101, 203, 201, 0.05), (97, 99, 197, 199, 0.05))

    assert fused(crowd, crowd).scores == pytest.approx([0.9])


@given(st.floats(1, 10), st.floats(1, 10))
def test_a_sure_box_survives_a_silent_partner(first, second):
    result = fused(boxes((*TOOTH, SURE)), boxes(), weights={"yolo": first, "rtdetr": second})

    assert result.xyxy == pytest.approx(np.array([TOOTH]), abs=0.01)
    assert result.scores[0] >= HIGHEST_THRESHOLD


def test_a_detector_has_no_say_on_a_class_that_it_lacks():
    result = fused(boxes((*TOOTH, 0.7), label="implant"), boxes((*TOOTH, 0.4)))

    assert dict(zip(result.labels, result.scores, strict=True)) == pytest.approx(
        {"implant": 0.7, "tooth": 0.25}
    )


@pytest.mark.parametrize(
    "settings", [{"weights": {"yolo": 0}}, {"conf_type": "mean"}, {"iou_threshold": 1.5}]
)
def test_settings_that_would_break_the_library_are_refused(settings):
    with pytest.raises(ValidationError):
        Fusion(**settings)


def test_boxes_in_another_coordinate_system_are_refused():
    with pytest.raises(ValueError, match="inside the image"):
        fuse({"yolo": boxes((*TOOTH, 0.9))}, CLASSES, (1, 1), Fusion())


_box = st.tuples(st.integers(0, 200), st.integers(0, 200), st.integers(20, 200), st.floats(0.01, 1))
_boxes = st.lists(_box.map(lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[2], b[3])), max_size=8)


@given(_boxes, _boxes, st.floats(0.1, 0.9), st.sampled_from(["avg", "max"]))
def test_no_fused_score_exceeds_the_best_vote(first, second, iou, conf_type):
    result = fused(boxes(*first), boxes(*second), iou_threshold=iou, conf_type=conf_type)

    assert bool(len(result)) == bool(first or second)
    assert (result.scores <= max((row[4] for row in first + second), default=0) + 1e-9).all()
    assert (np.diff(result.scores) <= 0).all()


@pytest.mark.parametrize(
    ("layout", "fit", "raw"),
    [
        ("yolo", "letterbox", [[608], [464], [64], [32], [0.9]]),
        ("detr", "stretch", [[0.95, 0.95, 0.1, 0.1, 0.9]]),
    ],
)
def test_a_tooth_in_the_corner_lands_in_place(layout, fit, raw):
    card = Card.model_construct(
        canvas=Canvas(width=640, height=640, fit=fit),
        output=Detector(layout=layout, classes=("tooth",), candidates=1),
    )

    assert decode(np.array(raw), card, SIZE, 0.1).xyxy == pytest.approx(
        np.array([[1800, 900, 2000, 1000]])
    )
