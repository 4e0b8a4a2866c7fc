"""Making a radiograph look as if another X-ray unit had taken it."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cuspid_ensemble.arrays import Array, Grey
from cuspid_training.warp import Warp


def random_view(rng: Generator) -> Warp:
    """Any field of view and head position that leaves the teeth in the picture."""
    scale = np.exp(rng.uniform(np.log(0.66), np.log(1.2)))
    return Warp(
        scale_xy=(scale, scale * np.exp(rng.uniform(-0.15, 0.25))),
        shift_xy=(rng.normal(0, 0.06), rng.normal(0, 0.1)),
        roll_deg=rng.normal(0, 2.5),
        mirror=bool(rng.random() < 0.5),
        smile=rng.normal(0, 0.08),
        lopsided=rng.normal(0, 0.08),
        front=rng.normal(0, 0.12),
    )


def random_size(rng: Generator, width: int) -> tuple[int, int]:
    """A picture size with one of the aspects that units produce."""
    return width, round(width / np.clip(rng.normal(2.0, 0.17), 1.5, 2.6))


def fill_surround(warped: Grey, inside: Array, source: Grey, rng: Generator) -> Grey:
    """Stand in for what a wider field of view would have shown."""
    choice = rng.random()
    if choice < 0.2 or inside.all():
        return warped
    if choice < 0.5:
        return np.where(inside, warped, np.uint8(rng.choice([0, 255, rng.integers(256)])))
    # The top of a panoramic is bone without teeth, much like the spine and skull around the jaws.
    bone = source[: source.shape[0] // 5]
    bone = bone.T if rng.random() < 0.5 else bone
    bone = cv2.resize(np.ascontiguousarray(bone), warped.shape[::-1])
    weight = cv2.blur(inside.astype(np.float32), (15, 15))
    return cv2.blendLinear(warped, bone, weight, 1 - weight)


def random_look(image: Grey, rng: Generator) -> Grey:
    """Vary local contrast, shading, tone curve, sharpness, noise and compression."""
    size_wh = image.shape[::-1]
    if rng.random() < 0.4:
        tiles = int(rng.integers(2, 9))
        image = cv2.createCLAHE(rng.uniform(1, 4), (tiles, tiles)).apply(image)
    elif rng.random() < 0.15:
        image = cv2.equalizeHist(image)
    picture: Array = image.astype(np.float32)
    if rng.random() < 0.5:
        shading = rng.normal(1, 0.14, (3, int(rng.integers(3, 9)))).astype(np.float32)
        picture *= cv2.resize(shading, size_wh, interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.5:
        picture += rng.uniform(0.3, 2) * (picture - _blur(picture, rng.uniform(0.7, 3.5)))
    elif rng.random() < 0.4:
        picture = _blur(picture, rng.uniform(0.4, 1.2))
    if rng.random() < 0.5:
        picture += rng.standard_normal(picture.shape, np.float32) * rng.uniform(1, 9)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.35))
    curve += rng.uniform(-0.06, 0.12) * -np.sin(2 * np.pi * curve)
    curve = curve * rng.uniform(0.9, 1.22) - rng.uniform(-0.03, 0.08)
    image = cv2.LUT(picture.clip(0, 255).astype(np.uint8), (curve.clip(0, 1) * 255).astype("u1"))
    return recompress(image, int(rng.integers(35, 90))) if rng.random() < 0.2 else image


def recompress(image: Grey, quality: int) -> Grey:
    saved = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)


def add_markings(image: Grey, rng: Generator) -> Grey:
    """Burn in the side letters, captions and frames that units and viewers add."""
    image = image.copy()
    height, width = image.shape
    for _ in range(rng.integers(3)):
        text = str(rng.choice(["L", "R", "L", "R", "OPG", "73kV 12mA 14.1s"]))
        x = rng.choice([rng.uniform(0.01, 0.08), rng.uniform(0.88, 0.96)])
        y = rng.choice([rng.uniform(0.06, 0.14), rng.uniform(0.84, 0.98)], p=[0.25, 0.75])
        size = width / 512 * (rng.uniform(0.3, 0.8) if len(text) < 4 else 0.3)
        origin, thickness = (int(x * width), int(y * height)), int(rng.integers(1, 3))
        cv2.putText(image, text, origin, 0, size, (255,), thickness, cv2.LINE_AA)
    if rng.random() < 0.25:
        shade = (int(rng.choice([0, 255])),)
        cv2.rectangle(image, (0, 0), (width - 1, height - 1), shade, int(rng.integers(2, 14)))
    return image


def cut_to_oval(image: Grey, rng: Generator) -> Grey:
    """Blank the corners, as some archives do to hide names."""
    height, width = image.shape
    mask = np.zeros_like(image)
    axes = (int(width * rng.uniform(0.46, 0.56)), int(height * rng.uniform(0.44, 0.56)))
    cv2.ellipse(mask, (width // 2, height // 2), axes, 0, 0, 360, (1,), -1)
    return np.where(mask, image, np.uint8(255 if rng.random() < 0.7 else 0))


def _blur(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma)
