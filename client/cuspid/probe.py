"""A real inference with a known answer. Triton calls itself ready even with a dead worker."""

from __future__ import annotations

import math
from typing import Any, Unpack

from cuspid.client import Client
from cuspid.synthetic import synthetic_input
from cuspid.wire import Settings
from cuspid_ensemble.errors import CuspidError, InputError
from cuspid_ensemble.report import Failure, Report

_TOLERANCE = 0.05  # On a GPU, the other images in a batch move the last digits.
# An outline gains or loses a corner when its box moves by a hair.
_UNSTEADY = {"findings": {"__all__": {"outline"}}}


class WrongAnswer(CuspidError):
    code = "wrong_answer"


class Probe:
    """A study's drawn image. Whatever the models first say of it, they must go on saying."""

    def __init__(self, study: str) -> None:
        self._study, self._image = study, synthetic_input(study)
        self._known: Report | Failure | None = None

    def ask(self, client: Client, **settings: Unpack[Settings]) -> Report | Failure:
        settings["study"] = self._study
        answer: Report | Failure
        try:
            answer = client.analyze(self._image, **settings)
        except InputError as error:  # A user's own networks may turn a drawing away.
            answer = Failure.of(error, None)
        self._known = self._known or answer
        both = (each.model_dump(mode="json", exclude=_UNSTEADY) for each in (self._known, answer))
        if not _alike(*both):
            raise WrongAnswer(f"The {self._study} study changed its answer for the test image.")
        return answer


def _alike(one: Any, other: Any) -> bool:
    match one, other:
        case dict(), dict():
            return one.keys() == other.keys() and all(_alike(one[k], other[k]) for k in one)
        case list(), list():
            return len(one) == len(other) and all(map(_alike, one, other))
        case float(), float():
            return math.isclose(one, other, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return bool(one == other)
