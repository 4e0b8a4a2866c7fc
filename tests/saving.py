"""Files in the forms that X-ray units, viewers and people save them."""

import io

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

PATIENT = "Example^Patient"
ENCODERS = {
    uid.JPEGLosslessSV1: lambda v: imagecodecs.jpeg8_encode(v, lossless=True, bitspersample=12),
    uid.JPEGExtended12Bit: lambda v: imagecodecs.jpeg8_encode(v, level=98, bitspersample=12),
    uid.JPEGBaseline8Bit: lambda v: imagecodecs.jpeg8_encode(v, level=98),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda v: imagecodecs.jpeg2k_encode(v, codecformat="j2k"),
}


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def pillow(image, kind, **options):
    buffer = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def twelve_bit(grey):
    return np.rint(grey * (4095 / 255)).astype(np.uint16)


def dataset(values, syntax=uid.ExplicitVRLittleEndian, **tags):
    """A Digital X-Ray object. 16-bit values have 12 bits stored, unless `tags` says otherwise."""
    made = Dataset()
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    made.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    made.SOPInstanceUID = uid.generate_uid()
    made.Modality, made.PatientName, made.PatientID = "PX", PATIENT, "ID-4711"
    made.Rows, made.Columns = values.shape[:2]
    made.SamplesPerPixel = 1 if values.ndim == 2 else 3
    made.PhotometricInterpretation = "MONOCHROME2" if values.ndim == 2 else "RGB"
    made.BitsAllocated, made.BitsStored = values.itemsize * 8, min(12, values.itemsize * 8)
    made.PixelRepresentation = int(values.dtype.kind == "i")
    if values.ndim == 3:
        made.PlanarConfiguration = 0
    made.update(tags)
    made.HighBit = made.BitsStored - 1
    big = syntax == uid.ExplicitVRBigEndian
    made.PixelData = (values.byteswap() if big else values).tobytes()
    if syntax in ENCODERS:
        made.PixelData = encapsulate([ENCODERS[syntax](values)])
        made["PixelData"].VR = "OB"
    elif syntax == uid.RLELossless:
        made.compress(syntax)
    made.file_meta.TransferSyntaxUID = syntax
    return made


def dicom(values, syntax=uid.ExplicitVRLittleEndian, **tags):
    return written(dataset(values, syntax, **tags))


def written(made):
    buffer = io.BytesIO()
    made.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def without_meta(data):
    """Only the data set: no preamble and no group 2."""
    return data[144 + int.from_bytes(data[140:144], "little") :]


def _oriented(orientation, undo):
    def save(grey):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = Image.fromarray(grey).transpose(Image.Transpose[undo])
        return pillow(stored, "JPEG", quality=98, exif=exif)

    return save


def _lettered(grey):
    values = twelve_bit(grey)
    values[:8, :60] = 65535
    return png(values)


def _voi_table(grey):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new(
        "LUTData", "US", np.rint(np.sqrt(np.arange(4096) / 4095) * 4095).astype(int).tolist()
    )
    return dicom(np.rint((grey / 255) ** 2 * 4095).astype("u2"), VOILUTSequence=[table])


def _rgb(values, channels=3):
    return np.dstack(
        [values] * 3 + [np.full_like(values, np.iinfo(values.dtype).max)] * (channels - 3)
    )


FULL = {"WindowCenter": 2048, "WindowWidth": 4096}
ONE = {"PhotometricInterpretation": "MONOCHROME1"}
UNDO = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_90 TRANSVERSE ROTATE_270"
SYNTAXES = [
    *(uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian),
    *(uid.RLELossless, *(each for each in ENCODERS if each != uid.JPEGBaseline8Bit)),
]

FORMS = {
    "16-bit PNG": lambda g: png(g.astype("u2") * 257),
    "12 bits in a 16-bit PNG": lambda g: png(twelve_bit(g)),
    "12 bits in a 16-bit RGB PNG": lambda g: png(_rgb(twelve_bit(g))),
    "12 bits with a label at 65535": _lettered,
    "16-bit TIFF": lambda g: tiff(g.astype("u2") * 257),
    "12 bits in a big-endian LZW TIFF": lambda g: tiff(
        twelve_bit(g), byteorder=">", compression="lzw"
    ),
    "white-is-zero TIFF": lambda g: tiff(4095 - twelve_bit(g), photometric="miniswhite"),
    "CMYK TIFF": lambda g: pillow(Image.fromarray(g).convert("CMYK"), "TIFF"),
    "CMYK TIFF without black": lambda g: pillow(Image.fromarray(_rgb(g)).convert("CMYK"), "TIFF"),
    "float TIFF": lambda g: tiff(g / 255),
    "planar RGB TIFF": lambda g: tiff(
        np.stack([g] * 3), photometric="rgb", planarconfig="separate"
    ),
    "palette TIFF": lambda g: pillow(Image.fromarray(_rgb(g)).quantize(256), "TIFF"),
    "rotated TIFF": lambda g: tiff(np.rot90(g).copy(), extratags=[(274, "H", 1, 6)]),
    "RGB PNG": lambda g: png(_rgb(g)),
    "RGBA PNG": lambda g: png(_rgb(g, 4)),
    "grey and alpha PNG": lambda g: pillow(Image.fromarray(g).convert("LA"), "PNG"),
    "palette PNG": lambda g: pillow(Image.fromarray(_rgb(g)).quantize(256), "PNG"),
    "BMP": lambda g: pillow(g, "BMP"),
    "RGB BMP": lambda g: pillow(_rgb(g), "BMP"),
    "progressive JPEG": lambda g: pillow(_rgb(g), "JPEG", quality=98, progressive=True),
    "CMYK JPEG": lambda g: pillow(Image.fromarray(g).convert("CMYK"), "JPEG", quality=98),
    **{f"JPEG with EXIF {n}": _oriented(n, undo) for n, undo in enumerate(UNDO.split(), start=2)},
    "8-bit DICOM": dicom,
    "RGB DICOM": lambda g: dicom(_rgb(g)),
    "RLE RGB DICOM": lambda g: dicom(_rgb(g), uid.RLELossless),
    "baseline JPEG DICOM": lambda g: dicom(g, uid.JPEGBaseline8Bit),
    "MONOCHROME1": lambda g: dicom(4095 - twelve_bit(g), **ONE, **FULL),
    "MONOCHROME1 and INVERSE": lambda g: dicom(
        4095 - twelve_bit(g), **ONE, PresentationLUTShape="INVERSE"
    ),
    "MONOCHROME1 with a low window": lambda g: dicom(
        1020 - g.astype("u2") * 4, **ONE, WindowCenter=510, WindowWidth=1021
    ),
    "junk in the high bits": lambda g: dicom(
        twelve_bit(g) | (np.arange(g.shape[1], dtype="u2") << 12)
    ),
    "signed": lambda g: dicom(twelve_bit(g).astype("i2") - 2048, WindowCenter=0, WindowWidth=4096),
    "signed, not sign-extended": lambda g: dicom((twelve_bit(g).astype("i2") - 2048) & 0xFFF),
    "slope and intercept": lambda g: dicom(
        twelve_bit(g), RescaleSlope=2, RescaleIntercept=-1000, WindowCenter=3095, WindowWidth=8191
    ),
    "negative slope": lambda g: dicom(4095 - twelve_bit(g), RescaleSlope=-1, RescaleIntercept=4095),
    "no window": lambda g: dicom(twelve_bit(g)),
    "blank window": lambda g: dicom(twelve_bit(g), WindowCenter=None, WindowWidth=None),
    "several windows": lambda g: dicom(
        twelve_bit(g), WindowCenter=[3900, 2048], WindowWidth=[100, 4096]
    ),
    "window that misses": lambda g: dicom(twelve_bit(g), WindowCenter=30000, WindowWidth=500),
    "window far too wide": lambda g: dicom(twelve_bit(g), WindowCenter=32768, WindowWidth=65536),
    "VOI table": _voi_table,
    **{each.name: lambda g, each=each: dicom(twelve_bit(g), each, **FULL) for each in SYNTAXES},
    "no preamble": lambda g: dicom(twelve_bit(g))[132:],
    "only the prefix": lambda g: dicom(twelve_bit(g))[128:],
    "no meta, explicit": lambda g: without_meta(dicom(twelve_bit(g))),
    "no meta, implicit": lambda g: without_meta(dicom(twelve_bit(g), uid.ImplicitVRLittleEndian)),
    "TIFF header in the preamble": lambda g: b"II*\0" + dicom(twelve_bit(g))[4:],
    "zeros after the pixels": lambda g: dicom(twelve_bit(g), uid.JPEGLSLossless) + bytes(100_001),
    "GBK name": lambda g: dicom(twelve_bit(g), PatientName="王小明".encode("gbk")),
    "Latin-1 name": lambda g: dicom(twelve_bit(g), PatientName="Müller^Jörg".encode("latin-1")),
}
"""Each saves one 8-bit picture another way."""
