"""Winter's class of a third molar."""

from __future__ import annotations

import math

from cuspid_ensemble.panoramic.numbering import Teeth
from cuspid_ensemble.report import Angulation

# Half-formed roots score low, yet their axes are sound. Below this lie bare crowns, whose are not.
_SURE_AXIS = 0.1


def winter_angle(teeth: Teeth, number: int) -> float | None:
    """Degrees from the second molar's long axis to the third's; above 0 its crown tips mesially."""
    pair = [teeth.get(each) for each in (number, number - 1)]
    leans = []
    for tooth in pair:
        if number % 10 != 8 or tooth is None or tooth.axis_score < _SURE_AXIS:
            return None
        right, down = tooth.crown - tooth.root
        mesial = right if number // 10 in (1, 4) else -right
        leans.append(math.degrees(math.atan2(mesial, down if number < 30 else -down)))
    return (leans[0] - leans[1] + 180) % 360 - 180


def winter_class(angle_deg: float) -> Angulation:
    """
    >>> [winter_class(angle) for angle in (10, 11, 80, -11, 130)]
    ['vertical', 'mesioangular', 'horizontal', 'distoangular', 'inverted']
    """
    size = abs(round(angle_deg))
    if size <= 10:
        return "vertical"
    if size < 80:
        return "mesioangular" if angle_deg > 0 else "distoangular"
    return "horizontal" if size <= 100 else "inverted"
