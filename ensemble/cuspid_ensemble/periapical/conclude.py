"""From the network's answers on two slices to the report."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.cards import Explainer
from cuspid_ensemble.release import Release
from cuspid_ensemble.report import VIEWS, Classification, Finding, HeatMap, ImageSize, Report
from cuspid_ensemble.study import Context

_TINY = 1e-30


def conclude(context: Context, outputs: Mapping[str, Array], release: Release) -> Report:
    card, raw = release.cards["lesion"], outputs["lesion"].astype(float)
    explainer = card.output_as(Explainer)
    # The geometric mean of probabilities is the mean of logits, which is what training scores.
    both = np.sqrt(raw[:, :2].clip(_TINY).prod(axis=0))
    shares = dict(zip(explainer.classes, (both / both.sum()).round(4).tolist(), strict=True))
    found = shares["lesion"] >= context.threshold(explainer.threshold)
    label = explainer.classes[found]

    heat = raw[:, 2:].reshape(2, explainer.rows, explainer.columns)
    heat = np.rot90(heat / max(heat.max(), _TINY), -card.canvas.quarter_turns, axes=(1, 2))
    sizes = (context.image_wh, context.second_wh or context.image_wh)
    lesion = Finding(label="periapical_lesion", score=shares["lesion"], box=context.whole_image)
    return context.report(
        release,
        findings=[lesion] * found,
        classifications={
            "lesion": Classification(label=label, score=shares[label], probabilities=shares)
        },
        heat_maps=[
            HeatMap(view=view, image=ImageSize(width=w, height=h), values=cells.round(3).tolist())
            for view, (w, h), cells in zip(VIEWS, sizes, heat, strict=True)
        ],
    )
