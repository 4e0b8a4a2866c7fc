"""The last step of an ensemble: each network's output in, the report out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.serving.step import Step, tensor, text
from cuspid_ensemble.study import RESTORE, Context


class TritonPythonModel(Step):
    def warm_up(self) -> None:
        self._conclude = self.study.conclude

    def run(self, request: Any) -> Mapping[str, Array | str]:
        context = Context.model_validate_json(text(request, "context"))
        names = (*self.release.cards, *self.study.carried)
        outputs = {name: tensor(request, name) for name in names if name != RESTORE}
        return {"REPORT": self._conclude(context, outputs, self.release).model_dump_json()}
