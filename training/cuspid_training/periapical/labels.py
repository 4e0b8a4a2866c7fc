"""Which labels mean a lesion."""

from __future__ import annotations

import re

from cuspid_ensemble.errors import InvalidLabels
from cuspid_training.case_labels import LabelledCase

_NO_LESION = r"(no|non|without)_?lesion(s|ed)?|healthy|normal|negative|no|ok|false|0([.,]0+)?"
_LESION = r"((small|large|with|periapical)_)?lesion(s|ed)?|unhealthy|positive|yes|true|1([.,]0+)?"


def class_for(case: LabelledCase) -> str:
    for name, spellings in (("no_lesion", _NO_LESION), ("lesion", _LESION)):
        if re.fullmatch(spellings, case.label):
            return name
    raise InvalidLabels(f"{case.where}: the label is '{case.label}'; use lesion or no_lesion.")
