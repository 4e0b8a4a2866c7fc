import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cuspid_training.box_labels import Labelled, oval_in
from cuspid_training.detection_data import Example

SIZE_WH = np.array([400, 200])
CENTRES = {"15": (0.2, 0.3), "11": (0.45, 0.3), "36": (0.8, 0.7), "43": (0.33, 0.7)}
BONE, TOOTH = 60, 130


def mouth():
    outlines = tuple(oval_in(np.array(each), np.array([0.07, 0.3])) for each in CENTRES.values())
    image = np.full(SIZE_WH[::-1], BONE, np.uint8)
    cv2.fillPoly(image, [(each * SIZE_WH).round().astype(np.int32) for each in outlines], TOOTH)
    return Example.of(image, Labelled(None, tuple(CENTRES), outlines))


@given(st.integers(0, 10**6))
def test_a_tooth_loses_its_number_exactly_when_its_root_is_gone(seed):
    before = mouth()

    after = before.with_dental_work(np.random.default_rng(seed))

    assert after.image.max() > TOOTH + 15
    assert len(after.outlines) == len(after.axes) == len(after.labelled.names)
    for name, (tip, apex) in zip(CENTRES, before.axes, strict=True):
        x, y = (0.45 * tip + 0.55 * apex).astype(int)
        beside_the_metal = after.image[y, x - 11 : x + 12].min()
        assert (beside_the_metal > (BONE + TOOTH) / 2) == (name in after.labelled.names)


def test_teeth_that_a_network_labelled_have_no_outline_to_draw_in():
    outlined = mouth()
    labelled = outlined.labelled
    taught = Labelled(None, labelled.names, labelled.outlines, axes=tuple(outlined.axes / SIZE_WH))

    assert outlined.has_outlined_teeth
    assert not Example.of(outlined.image, taught).has_outlined_teeth
