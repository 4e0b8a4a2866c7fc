import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cbct import LEFT, RIGHT, series, slices
from cuspid import Finding, Report, UnsuitableImage
from cuspid_ensemble.detections import box_iou
from cuspid_ensemble.sinus.join import join_slices
from cuspid_ensemble.sinus.outline import outline_in
from cuspid_ensemble.sinus.views import SIDES, VIEWS, mirror
from cuspid_ensemble.sinus.vote import count_votes, soft_nms, vote_boxes
from cuspid_training.sinus.network import SpatialAttention, joint_loss


def perfect_answers(teeth):
    """What a faultless network says of each view. It names the first tooth that it can see."""
    rows = []
    for view in VIEWS:
        seen = [(side, box) for side, box in teeth.items() if side != view.hidden]
        row = np.array([1.0, 0, 0, 0, 0, 0, 0])
        for side, box in seen[:1]:
            named = SIDES.index(side) ^ view.mirrored
            row = np.array([0, 1 - named, named, *(mirror(box) if view.mirrored else box)])
        rows.append(row)
    return np.array(rows)


@pytest.mark.parametrize(
    "teeth", [{}, {"left": LEFT}, {"right": RIGHT}, {"left": LEFT, "right": RIGHT}]
)
def test_mirrored_and_half_views_vote_for_the_true_sides(teeth):
    chances, votes = count_votes(perfect_answers(teeth))

    assert chances == {side: side in teeth for side in SIDES}
    assert sorted(each.side for each in votes) == list(teeth)
    assert all(each.box == pytest.approx(teeth[each.side]) for each in votes)


@pytest.mark.parametrize(
    "box", [RIGHT, np.array([0.5, 0.1, 1, 0.9]), np.array([0.8, 0.4, 0.7, 0.5])]
)
def test_a_box_on_the_wrong_side_or_of_no_tooths_size_gets_no_vote(box):
    assert count_votes(perfect_answers({"left": box}))[1] == []


def test_a_box_between_two_teeth_is_no_third_tooth():
    raw = perfect_answers({"left": LEFT, "right": RIGHT})
    raw[0, 3:] = between = np.array([0.5, 0.3, 0.6, 0.4])
    raw[1, 3:] = mirror(between)

    assert np.allclose([each.box for each in count_votes(raw)[1]], [LEFT, RIGHT])


def test_voting_is_a_weighted_mean_and_soft_nms_decays_by_overlap():
    boxes = np.array([[0, 0, 10, 10], [0, 2, 10, 12], [30, 30, 40, 40.0]])

    assert vote_boxes(boxes, np.array([3, 1, 1.0]))[0][:, 1].tolist() == [0.5, 0.5, 30]
    assert soft_nms(boxes, np.array([0.8, 0.9, 0.5])) == pytest.approx([0.8 * np.exp(-8), 0.9, 0.5])


def test_the_outline_is_the_largest_bright_thing_inside_the_box():
    picture = np.full((256, 256), 40, np.uint8)
    cv2.circle(picture, (60, 100), 12, 200, -1)
    picture[84, 45], picture[150:250, 100:250] = 255, 255

    outline = outline_in(picture, np.array([44, 84, 76, 116]) / 256) * 256

    assert np.linalg.norm(outline - (60.5, 100.5), axis=1) == pytest.approx(11.5, abs=1)
    assert not outline_in(picture, np.array([0, 0, 0.1, 0.1])).size


def test_each_attention_head_weighs_its_own_channels():
    tokens = torch.rand(3, 10, 8, generator=torch.manual_seed(0))
    attention = SpatialAttention(8)

    refined, _ = attention(tokens)

    for share, scorer, own in zip(
        tokens.chunk(2, 2), attention.scorer, refined.chunk(2, 2), strict=True
    ):
        assert torch.allclose(own, (share @ scorer).softmax(dim=1)[..., None] * share)


def test_a_normal_slice_teaches_no_box():
    boxes, truth = torch.tensor([[0.5] * 4, [0.9] * 4]), torch.tensor([[0.4] * 4, [0] * 4])

    loss = joint_loss(torch.zeros(2, 3), boxes, torch.tensor([1, 0]), truth, box_weight=10)

    assert loss.item() == pytest.approx(np.log(3) + 10 * 0.01)


def on_slices(count, *teeth):
    """Each tooth is its side, its box and the numbers of its slices."""
    return [
        Report(
            study="sinus",
            laterality="assumed",
            models={},
            image={"width": 99, "height": 99},
            findings=[
                Finding(label="ectopic_tooth", score=0.9, box=box, side=side)
                for side, box, numbers in teeth
                if number in numbers
            ],
        )
        for number in range(1, count + 1)
    ]


@given(st.integers(1, 20), st.integers(6, 30), st.integers(0, 6), st.integers(62, 80))
def test_a_tooth_is_one_finding_despite_a_break_and_a_stray_slice_is_none(first, tall, gap, stray):
    numbers = [n for n in range(first, first + tall + gap) if not 3 <= n - first < 3 + gap]
    box = (60, 30, 70, 40)
    reports = on_slices(80, ("left", box, numbers), ("left", box, [stray + 1]))

    (finding,) = join_slices(reports, range(80), 0.5, 0).findings

    assert finding.slices == list(range(first, numbers[-1] + 1))
    assert finding.slice in numbers
    assert finding.position_mm == finding.slice - 1


def test_teeth_apart_in_side_place_or_height_stay_apart():
    here, there = (60, 30, 70, 40), (80, 30, 90, 40)
    teeth = [
        ("left", here, range(1, 9)),
        ("left", there, range(3, 9)),
        ("left", here, range(30, 40)),
    ]

    joined = join_slices(on_slices(40, *teeth, ("right", here, range(2, 9))), [None] * 40, None, 0)

    assert sorted(each.slices[0] for each in joined.findings) == [1, 2, 3, 30]


@pytest.mark.parametrize("across", [1, -1])
@pytest.mark.parametrize("down", [1, -1])
def test_the_side_is_the_patients_however_the_slice_is_stored(studies, across, down):
    (file,) = series(slices(1, left=[1]), orientation=[across, 0, 0, 0, down, 0])
    corners = np.where([across < 0, down < 0], 1 - LEFT.reshape(2, 2), LEFT.reshape(2, 2))
    shown = np.sort(corners, axis=0).reshape(1, 4) * 256

    report = studies.analyze(file, study="sinus")

    (finding,) = report.findings
    assert (finding.side, report.laterality) == ("left", "from_dicom")
    assert report.patient_right == ("image_left" if across > 0 else "image_right")
    assert box_iou(np.array([finding.box]), shown) > 0.5
    assert np.mean(finding.outline, axis=0) == pytest.approx(shown.reshape(2, 2).mean(0), abs=4)


def test_a_slice_with_a_tooth_on_each_side_reports_both(studies):
    report = studies.analyze(np.pad(slices(9)[8], ((0, 0), (20, 20))), study="sinus")

    assert sorted(each.side for each in report.findings) == ["left", "right"]
    assert (report.classifications["ectopic"].label, report.laterality) == ("both", "assumed")


def test_a_coronal_slice_is_refused(studies):
    with pytest.raises(UnsuitableImage, match="axial"):
        studies.analyze(series(slices(1), orientation=[1, 0, 0, 0, 0, -1])[0], study="sinus")
