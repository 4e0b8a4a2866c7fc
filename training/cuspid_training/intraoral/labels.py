"""What each of the intraoral classifiers calls a labelled image."""

from __future__ import annotations

from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.intraoral.conditions import (
    ALL_CONDITIONS,
    ALL_GROUPS,
    GROUPS,
    HEALTHY,
    OTHER,
    group_of,
)
from cuspid_training.case_labels import LabelledCase


def group_for(case: LabelledCase) -> str | None:
    return case.group or group_of(case.label) or (case.label if case.label in GROUPS else None)


def class_for(case: LabelledCase, network: str) -> str:
    """One group's classifier also learns the other groups' images, as one class."""
    if network == ALL_CONDITIONS or case.label in HEALTHY:
        return case.label
    if network != ALL_GROUPS:
        return case.label if group_for(case) == network else OTHER
    if group := group_for(case):
        return group
    raise InvalidLabels(
        f"{case.where}: {case.label} is not one of the paper's conditions, so it has no group. "
        "List the images in a CSV file with a `group` column."
    )
