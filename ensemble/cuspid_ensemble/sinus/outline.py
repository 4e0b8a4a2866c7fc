"""A tooth's outline, from the bright pixels inside its box."""

from __future__ import annotations

import cv2
import numpy as np

from cuspid_ensemble.arrays import Boxes, Grey, Points

_MARGIN = 0.2


def outline_in(picture: Grey, box: Boxes) -> Points:
    """The box and the outline run from 0 to 1 across the picture. Empty if nothing stands out.

    The threshold is Otsu's within the box, because a CBCT's grey values are not calibrated.
    """
    size_wh, corners = np.array(picture.shape[::-1]), box.reshape(2, 2)
    wider = (corners + np.ptp(corners, axis=0) * [[-_MARGIN], [_MARGIN]]).clip(0, 1) * size_wh
    (x0, y0), (x1, y1) = np.floor(wider[0]).astype(int), np.ceil(wider[1]).astype(int)
    patch = picture[y0:y1, x0:x1]
    if not patch.size or patch.min() == patch.max():
        return np.empty((0, 2))
    mask = cv2.threshold(patch, 0, 1, cv2.THRESH_OTSU)[1]
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = max(contours, key=cv2.contourArea, default=np.empty((0, 1, 2)))
    return np.asarray(((largest[:, 0] + (x0 + 0.5, y0 + 0.5)) / size_wh).clip(*corners))
