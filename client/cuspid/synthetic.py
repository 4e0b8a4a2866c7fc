"""Drawn images as files, for when no patient's may be used."""

from __future__ import annotations

import cv2

from cuspid_ensemble.study import STUDIES


def synthetic_input(study: str, seed: int = 0) -> bytes | tuple[bytes, bytes]:
    """What `Client.analyze` takes for the study, in one request."""
    if STUDIES[study].takes == "pair":
        return synthetic_png(study, 2 * seed), synthetic_png(study, 2 * seed + 1)
    return synthetic_png(study, seed)


def synthetic_png(study: str, seed: int = 0) -> bytes:
    return cv2.imencode(".png", STUDIES[study].phantom(seed))[1].tobytes()
