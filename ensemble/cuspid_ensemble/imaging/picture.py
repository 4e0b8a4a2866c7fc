"""A decoded radiograph, and the limits that every reader applies before decoding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from cuspid_ensemble.arrays import Grey
from cuspid_ensemble.errors import ImageTooLarge, UnsuitableImage

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 100_000_000


@dataclass(frozen=True)
class Picture:
    pixels: Grey
    """As a viewer shows them."""
    patient_right: Literal["image_left", "image_right"] | None = None
    """Where the file says the patient's right is."""
    age_years: float | None = None
    directions: str | None = None
    """Which way a row runs in the patient, then a column: `LP` is to the left, then backwards."""

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def check_usable(self, smallest_wh: tuple[int, int]) -> None:
        width, height = self.size_wh
        if width < smallest_wh[0] or height < smallest_wh[1]:
            raise UnsuitableImage(
                f"At {width} x {height} pixels the picture is too small to show teeth. This study "
                "needs at least {} x {}.".format(*smallest_wh)
            )
        step = max(1, min(width, height) // 40)
        if len(set(self.pixels[::step, ::step].ravel().tolist())) < 3:
            raise UnsuitableImage("The picture is blank. Check the exposure and export it again.")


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
