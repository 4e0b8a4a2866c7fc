"""The paper's 20 conditions, their clinical groups, and the classifiers that a release may hold."""

from __future__ import annotations

import re

GROUPS = {
    "endodontics": (
        *("abscessed_tooth", "cyst", "pulpitis", "single_root_canal_treatment"),
        *("two_root_canal_treatment", "three_root_canal_treatment"),
    ),
    "maxillofacial_surgery": ("impacted_wisdom_tooth", "retained_root"),
    "orthodontics": ("mesialized_dentition", "mixed_dentition"),
    "periodontics": ("calculus", "implant", "periodontal_bone_loss"),
    "prosthodontics": ("bridge", "crown", "extracted_tooth", "screw_retained_restoration"),
    "restorative_dentistry": ("caries", "filling_overhang", "restoration_by_filling"),
}
ALL_CONDITIONS, ALL_GROUPS = "conditions", "groups"
CLASSIFIERS = (ALL_CONDITIONS, ALL_GROUPS, *GROUPS)
"""One of every condition, one of the groups, and one within each group."""

HEALTHY = ("healthy", "normal", "no_finding", "ok")
"""A class by one of these names is no finding."""
OTHER = "other"
"""What one group's classifier calls the other groups' conditions."""


def group_of(condition: str) -> str | None:
    """Singular or plural, the paper's names are known.

    >>> group_of("dental_crowns"), group_of("impacted_wisdom_teeth"), group_of("fracture")
    ('prosthodontics', 'maxillofacial_surgery', None)
    """
    stem = _stem(condition)
    return next((group for group, names in GROUPS.items() if stem in map(_stem, names)), None)


def _stem(name: str) -> str:
    return re.sub(r"^dental_|s$", "", name.replace("teeth", "tooth"))
