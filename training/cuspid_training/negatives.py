"""Pictures that a study should turn away, or abstain on."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Grey
from cuspid_training.pictures import load_picture

# Files that ship inside these libraries, so nothing is downloaded.
_SAMPLES = {
    "train": {
        "skimage": "data/astronaut.png data/brick.png data/camera.png data/cell.png data/coins.png "
        "data/chelsea.png data/coffee.png data/grass.png data/gravel.png data/horse.png "
        "data/hubble_deep_field.jpg data/ihc.png data/moon.png data/motorcycle_left.png "
        "data/page.png data/phantom.png data/retina.jpg data/text.png",
        "pydicom": "data/test_files/CT_small.dcm",
    },
    "val": {
        "skimage": "data/rocket.jpg data/clock_motion.png data/microaneurysms.png",
        "sklearn": "datasets/images/china.jpg datasets/images/flower.jpg",
        "pydicom": "data/test_files/MR_small.dcm",
    },
}


def sample_pictures(split: str) -> list[Grey]:
    return [
        load_picture(Path(str(files(package) / name)), 640)
        for package, names in _SAMPLES[split].items()
        for name in names.split()
    ]


def not_panoramic(panoramic: Grey, samples: Sequence[Grey], rng: Generator) -> Grey:
    """A close-up or a wrong view of `panoramic`, a photo, a drawing or noise."""
    kind = rng.random()
    if kind < 0.3:
        share_wh = (rng.uniform(0.08, 0.36), rng.uniform(0.2, 0.65))
        picture = _crop(panoramic, share_wh, rng.uniform((0.22, 0.35), (0.78, 0.7)))
    elif kind < 0.42:
        picture = panoramic[::-1]
    elif kind < 0.48:
        picture = np.rot90(panoramic, int(rng.choice([1, 3])))
    elif kind < 0.54:
        picture = 255 - panoramic
    else:
        picture = no_radiograph(samples, rng)
    return np.ascontiguousarray(picture)


def no_radiograph(samples: Sequence[Grey], rng: Generator) -> Grey:
    """A photo, a drawing or noise."""
    if (kind := rng.random()) < 0.57:
        share = rng.uniform(0.4, 1.2, 2).clip(max=1)
        picture = _crop(samples[rng.integers(len(samples))], (share[0], share[1]), rng.random(2))
        picture = np.rot90(picture, int(rng.choice([0, 0, 1, 2, 3])))
    elif kind < 0.83:
        picture = _drawing(rng)
    else:
        grain = rng.integers(0, 256, (2 ** rng.uniform(1, 9, 2)).astype(int), np.uint8)
        picture = cv2.resize(grain, (512, 256), interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(picture)


def _crop(image: Grey, share_wh: tuple[float, float], centre_xy: Sequence[float] | Grey) -> Grey:
    whole = np.array(image.shape[::-1])
    size = np.maximum(whole * share_wh, 8).astype(int)
    x, y = (whole * centre_xy - size / 2).clip(0, whole - size).astype(int)
    return image[y : y + size[1], x : x + size[0]]


def _drawing(rng: Generator) -> Grey:
    sheet = np.full((256, 512), rng.choice([0, 255, rng.integers(256)]), np.uint8)
    for _ in range(rng.integers(1, 30)):
        (x, y), (u, v) = rng.integers(0, (512, 256), (2, 2)).tolist()
        shade, pen, shape = (int(rng.integers(256)),), int(rng.choice([-1, 1, 3])), rng.integers(4)
        if shape == 0:
            cv2.rectangle(sheet, (x, y), (u, v), shade, pen)
        elif shape == 1:
            cv2.ellipse(sheet, (x, y), (u // 3, v // 2), 0, 0, 360, shade, pen)
        elif shape == 2:
            cv2.line(sheet, (x, y), (u, v), shade, abs(pen))
        else:
            cv2.putText(sheet, f"Invoice {u} {v}", (x, y), 0, rng.uniform(0.3, 2), shade)
    return sheet
