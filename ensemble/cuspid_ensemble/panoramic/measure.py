"""Measuring the head's position from the teeth."""

from __future__ import annotations

import math
import statistics
from itertools import pairwise

import numpy as np

from cuspid_ensemble.panoramic.numbering import ARCHES, Teeth

# Usual mesiodistal crown widths in mm, from the central incisor to the second molar.
_WIDTHS_MM = ((8.5, 6.5, 7.5, 7.0, 6.5, 10.0, 9.0), (5.0, 5.5, 7.0, 7.0, 7.0, 11.0, 10.5))
SYMMETRIC = {"left_to_right_width": 1.0, "occlusal_tilt_deg": 0.0}
"""What a perfectly straight head gives."""
_FEWEST_GAPS = 3
_FEWEST_CROWNS = 8


def measure(teeth: Teeth) -> dict[str, float]:
    """Whatever there are teeth enough for:

    - `left_to_right_width`: the patient's left back teeth against the right ones.
    - `front_to_back_width`: the front teeth against the back ones, each against its usual width.
    - `occlusal_tilt_deg`: above 0, the occlusal plane is higher on the patient's left.
    - `occlusal_curve`: its rise at the molars over half the arch's width; above 0 is a smile.
    """
    return {**_widths(teeth), **_occlusal_plane(teeth)}


def _widths(teeth: Teeth) -> dict[str, float]:
    # The gap between neighbours' crowns gives their width without the blur of a tilted box.
    middle = {number: 0.7 * tooth.crown + 0.3 * tooth.root for number, tooth in teeth.items()}
    front: list[float] = []
    left: dict[tuple[int, int], float] = {}
    right: dict[tuple[int, int], float] = {}
    for jaw, arch in enumerate(ARCHES):
        for first, second in pairwise(arch[1:-1]):
            if first in teeth and second in teeth:
                places = first % 10, second % 10
                usual = sum(_WIDTHS_MM[jaw][place - 1] for place in places) / 2
                gap = math.log(max(math.dist(middle[first], middle[second]), 1) / usual)
                if max(places) <= 3:
                    front.append(gap)
                else:
                    (left if first // 10 in (2, 3) else right)[jaw, max(places)] = gap
    measured = {}
    if len(both := left.keys() & right.keys()) >= _FEWEST_GAPS:
        measured["left_to_right_width"] = _ratio([left[key] - right[key] for key in both])
    back = [*left.values(), *right.values()]
    if min(len(front), len(back)) >= _FEWEST_GAPS:
        measured["front_to_back_width"] = _ratio(front) / _ratio(back)
    return measured


def _ratio(logs: list[float]) -> float:
    """A geometric mean that a drifted or misnumbered tooth cannot pull far."""
    middle = statistics.median(logs)
    return float(np.exp(np.clip(logs, middle - 0.15, middle + 0.15).mean()))


def _occlusal_plane(teeth: Teeth) -> dict[str, float]:
    numbers = np.array([number for number in teeth if number % 10 < 8], int)
    back = numbers[numbers % 10 >= 5] // 10
    spans = np.isin(back, (1, 4)).any() and np.isin(back, (2, 3)).any()
    if len(numbers) < _FEWEST_CROWNS or not spans or not (numbers % 10 <= 3).any():
        return {}
    x, y = np.array([teeth[number].crown for number in numbers]).T
    half = np.ptp(x) / 2
    x = (x - x.min()) / half - 1
    # One parabola through both jaws, each at its own height because the mouth is a little open.
    terms = np.column_stack([x**2, x, numbers < 30, numbers > 30])
    curve, slope = np.linalg.lstsq(terms, -y / half, rcond=None)[0][:2]
    return {
        "occlusal_curve": float(curve),
        "occlusal_tilt_deg": float(np.degrees(np.arctan(slope))),
    }
