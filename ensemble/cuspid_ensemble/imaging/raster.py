"""PNG, JPEG, BMP and TIFF."""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2
import imagecodecs
import kornia_rs
import numpy as np
import simplejpeg
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin

from cuspid_ensemble.arrays import Array, Grey
from cuspid_ensemble.errors import UnreadableImage
from cuspid_ensemble.imaging.levels import stretch_levels
from cuspid_ensemble.imaging.picture import Picture, check_bytes, check_pixels

if TYPE_CHECKING:
    from tifffile import TiffPage

_HEADERS: dict[str, Callable[[io.BytesIO], Image.Image]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
}
_PLAIN_PNG = {0: "mono", 2: "rgb", 6: "rgba"}


def read_raster(data: bytes, kind: str) -> Picture:
    image = _HEADERS[kind](io.BytesIO(data))
    check_pixels(*image.size)
    if kind == "PNG":
        pixels = _decode_png(data, image)
    elif kind == "JPEG":
        pixels = _decode_jpeg(data)
    else:
        pixels = np.asarray(image.convert("L"))
    return Picture(_upright(_as_shown(pixels), _exif_orientation(image)))


def _decode_png(data: bytes, header: Image.Image) -> Array:
    """Kornia's decoder is two to three times quicker than libpng, but takes only plain layouts."""
    bits, colour_type = data[24:26]
    if bits < 8 or colour_type not in _PLAIN_PNG or "transparency" in header.info:
        return np.asarray(imagecodecs.png_decode(data))
    decode = kornia_rs.io.decode_image_png_u8 if bits == 8 else kornia_rs.io.decode_image_png_u16
    return np.asarray(decode(data, header.size[::-1], _PLAIN_PNG[colour_type]))


def _decode_jpeg(data: bytes) -> Array:
    """Other decoders paint the rest of a JPEG that stops early grey, and say nothing."""
    try:
        return np.asarray(simplejpeg.decode_jpeg(data, "GRAY"))
    except ValueError as error:
        if "extraneous bytes" not in str(error):  # Stray padding, which some units write.
            raise
    return np.asarray(simplejpeg.decode_jpeg(data, "GRAY", strict=False))


def read_tiff(data: bytes) -> Picture:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        pages = [page.aspage() for page in tiff.pages[:16]]
        page = max(pages, key=lambda each: each.imagewidth * each.imagelength)
        check_pixels(page.imagewidth, page.imagelength)
        check_pixels(page.tilewidth, page.tilelength)
        if page.samplesperpixel > 4 or sum(each.shape == page.shape for each in pages) > 1:
            raise UnreadableImage("The TIFF file holds several pictures. Save one to a file.")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max() > len(data) or page.imagedepth > 1:
            raise EOFError
        if page.compression == tifffile.COMPRESSION.LZW:
            _check_lzw(data, page)
        pixels = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1)
        pixels = pixels.reshape(page.imagelength, page.imagewidth, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            pixels = page.colormap.T[pixels[..., 0]]
        if page.photometric == tifffile.PHOTOMETRIC.SEPARATED and page.samplesperpixel == 4:
            black, full = pixels[..., 3], np.iinfo(pixels.dtype).max
            pixels = black + (luminance(pixels) * (1 - black / full)).astype(pixels.dtype)
        grey = _as_shown(pixels)
        if page.photometric in (tifffile.PHOTOMETRIC.MINISWHITE, tifffile.PHOTOMETRIC.SEPARATED):
            grey = 255 - grey
        return Picture(_upright(grey, page.tags.valueof("Orientation", 1)))


def _check_lzw(data: bytes, page: TiffPage) -> None:
    """The decoder that tifffile uses can crash on a damaged stream, which libtiff refuses.

    libtiff gets the streams as plain grey bytes, as it is that strict for no other depth or colour.
    """
    import tifffile

    check_bytes(sum(page.databytecounts))
    spans = zip(page.dataoffsets, page.databytecounts, strict=True)
    streams = [data[start : start + count] for start, count in spans if start and count]
    if page.fillorder == tifffile.FILLORDER.LSB2MSB:
        streams = [bytes(imagecodecs.bitorder_decode(each)) for each in streams]
    planes, samples = page.shaped[0], page.shaped[-1]
    row_bytes = math.ceil((page.tilewidth or page.imagewidth) * samples * page.bitspersample / 8)
    pages_rows = (
        (1, len(streams) * page.tilelength) if page.is_tiled else (planes, page.imagelength)
    )
    tifffile.imwrite(
        plain := io.BytesIO(),
        iter(streams),
        shape=(*pages_rows, row_bytes),
        dtype=np.uint8,
        photometric="minisblack",
        compression="lzw",
        rowsperstrip=page.tilelength or page.rowsperstrip,
    )
    imagecodecs.tiff_decode(plain.getvalue(), index=None)


def luminance(pixels: Array) -> Array:
    """One channel from grey or RGB, with or without alpha, in a type that OpenCV takes."""
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return np.ascontiguousarray(pixels[..., 0])
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _as_shown(pixels: Array) -> Grey:
    grey = luminance(pixels)
    return grey if grey.dtype == np.uint8 else stretch_levels(grey)


def _exif_orientation(image: Image.Image) -> object:
    exif = Image.Exif()
    exif.load(image.info.get("exif", b""))
    return exif.get(ExifTags.Base.Orientation)


def _upright(grey: Grey, orientation: object) -> Grey:
    if orientation in (5, 6, 7, 8):
        grey = cv2.transpose(grey)
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    return np.ascontiguousarray(grey[::rows, ::columns])
