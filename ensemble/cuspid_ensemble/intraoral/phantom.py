"""A drawing of three teeth, of which one has a condition. It stands for no patient."""

from __future__ import annotations

import numpy as np

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.drawing import Sheet

CONDITIONS = ("caries", "crown", "cyst", "implant", "single_root_canal_treatment")


def condition_of(seed: int) -> str:
    return CONDITIONS[seed % len(CONDITIONS)]


def draw_phantom(seed: int = 0) -> Grey:
    rng, condition = np.random.default_rng(seed), condition_of(seed)
    sheet, neck, chosen = Sheet((384, 288), 0.08, rng), rng.uniform(0.34, 0.42), rng.integers(3)
    sheet.fill([(0, neck + 0.05), (1, neck + 0.03), (1, 1), (0, 1)], 0.38)
    for place, x in enumerate(np.array([0.2, 0.5, 0.8]) + rng.uniform(-0.03, 0.03)):
        has = condition if place == chosen else None
        apex = (x + rng.uniform(-0.03, 0.03), rng.uniform(0.78, 0.86))
        if has == "cyst":
            sheet.oval(*apex, 0.1, 0.12, 0.1)
        if has == "implant":
            for y in np.linspace(neck, apex[1], 8):
                sheet.oval(x, y, 0.07, 0.04, 0.98)
        else:
            sheet.fill([(x - 0.1, neck), (x + 0.1, neck), apex], 0.6)
        sheet.oval(x, neck - 0.1, 0.13, 0.16, 0.98 if has == "crown" else 0.68)
        if has != "implant":
            canal = 1 if has == "single_root_canal_treatment" else 0.35
            sheet.fill([(x - 0.03, neck), (x + 0.03, neck), apex], canal)
        if has == "caries":
            sheet.oval(x + rng.uniform(-0.04, 0.04), neck - 0.13, 0.06, 0.07, 0.15)
    return sheet.exposed()
