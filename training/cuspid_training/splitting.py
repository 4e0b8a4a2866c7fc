"""Holding images out of training, to decide when to stop."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from cuspid_ensemble.arrays import Array, Grey
from cuspid_ensemble.errors import InvalidLabels

_FOLDS = 5


def held_out(
    splits: Sequence[str | None],
    labels: Sequence[str],
    patients: Sequence[str | None],
    digests: Sequence[str],
) -> Array:
    """Which are val: as the labels say, or else a fifth of each class.

    One patient's images, and copies of one picture, then stay on one side.
    """
    if "val" in splits:
        return np.array([each == "val" for each in splits])
    owners = [each or digest for each, digest in zip(patients, digests, strict=True)]
    ends = np.unique([*digests, *owners], return_inverse=True)[1].reshape(2, -1)
    links = coo_array((np.ones(len(digests)), tuple(ends)), shape=(ends.max() + 1,) * 2)
    groups = connected_components(links, directed=False)[1][ends[0]]
    try:
        with warnings.catch_warnings(action="ignore"):  # A rare class need not be in every fold.
            folds = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=0)
            _, chosen = next(folds.split(labels, labels, groups))
    except ValueError:
        raise InvalidLabels(
            f"There are too few images to hold some out. Give at least {_FOLDS} of a class, from "
            f"{_FOLDS} patients, or name a `val` split."
        ) from None
    return np.isin(np.arange(len(labels)), chosen)


def digest_of(*pictures: Grey) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in pictures)).hexdigest()
