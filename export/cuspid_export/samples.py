"""The images that a conversion is calibrated on and checked against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuspid.inputs import file_bytes
from cuspid.walk import walk
from cuspid_ensemble.arrays import Array, Grey
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.errors import InputError, InvalidOptions
from cuspid_ensemble.imaging.paint import paint
from cuspid_ensemble.imaging.read import read_image
from cuspid_ensemble.study import Study

MOST_SAMPLES = 32
_PHANTOMS = 3


@dataclass(frozen=True)
class Samples:
    pictures: list[Grey]
    real: bool

    @classmethod
    def gather(cls, paths: Sequence[Path], study: Study) -> Samples:
        """A fixed random choice of the images in files and folders; without any, drawn ones."""
        if not paths:
            return cls([study.phantom(seed) for seed in range(_PHANTOMS)], real=False)
        files = [each.path for each in walk(paths)]
        pictures = []
        for index in np.random.default_rng(0).permutation(len(files)):
            try:
                pictures.append(read_image(file_bytes(files[index])).pixels)
            except InputError:
                continue
            if len(pictures) == MOST_SAMPLES:
                break
        if not pictures:
            raise InvalidOptions(f"No readable image in {', '.join(map(str, paths))}.")
        return cls(pictures, real=True)

    @property
    def heights_per_width(self) -> list[float]:
        return [each.shape[0] / each.shape[1] for each in self.pictures if self.real]

    def on(self, canvas: Canvas) -> Array:
        return np.array([paint(picture, [canvas]) for picture in self.pictures])
