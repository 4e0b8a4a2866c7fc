"""A decoded radiograph, and the limits that every reader applies before decoding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.errors import ImageTooLarge

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 100_000_000


@dataclass(frozen=True)
class Picture:
    pixels: Grey
    """As a viewer shows them."""
    patient_right: Literal["image_left", "image_right"] | None = None
    """Where the file says the patient's right is."""
    age_years: float | None = None


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ImageTooLarge(
            f"The file has {size / 2**20:,.0f} MiB; the limit is {MAX_BYTES // 2**20} MiB."
        )


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageTooLarge(
            f"The image is {width:,} x {height:,} pixels; the limit is "
            f"{MAX_PIXELS // 10**6} million. Export it smaller."
        )
