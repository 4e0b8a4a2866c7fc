import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.imaging.levels import stretch_levels
from cuspid_ensemble.imaging.paint import paint


@given(
    st.integers(200, 1500),
    st.integers(200, 900),
    st.sampled_from(["letterbox", "stretch"]),
    st.sampled_from(["area", "linear", "bilinear", "bicubic"]),
)
def test_a_mark_in_the_corner_maps_back_to_the_corner(width, height, fit, resample):
    image = np.zeros((height, width), np.uint8)
    image[-40:, -60:] = 255
    canvas = Canvas(width=256, height=128, fit=fit, resample=resample, levels="as_is")

    (painted,) = paint(image, [canvas])
    rows, columns = np.nonzero(painted > 128)
    box = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])

    one_pixel = max(width / 256, height / 128)
    expected = [[width - 60, height - 40, width, height]]
    assert canvas.place((width, height)).boxes_to_image(box) == pytest.approx(
        np.array(expected), abs=one_pixel
    )


def test_a_dim_picture_gives_the_same_canvas(phantom):
    canvas = Canvas(width=512, height=256, fit="stretch")

    bright, dim = paint(phantom, [canvas])[0], paint(phantom // 2 + 20, [canvas])[0]

    assert np.abs(bright.astype(int) - dim).mean() < 2


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_a_flat_picture_stays_flat(value):
    assert np.ptp(stretch_levels(np.full((9, 9), value, np.float32))) == 0
