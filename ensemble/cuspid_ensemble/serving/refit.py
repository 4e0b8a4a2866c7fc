"""The step after restoration: the restored picture in, each detector's input out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.imaging.levels import to_grey
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.serving.step import Step, tensor, text
from cuspid_ensemble.study import RESTORE, Context


class TritonPythonModel(Step):
    def run(self, request: Any) -> Mapping[str, Array | str]:
        context = Context.model_validate_json(text(request, "context"))
        names = self.study.fed_by_restorer(self.release)
        canvases = [self.release.cards[name].canvas for name in names]
        painted = paint(to_grey(tensor(request, RESTORE)[0, 0], 0, 1), canvases, context.image_wh)
        return {name: each[None, None] for name, each in zip(names, painted, strict=True)}
