import io
import struct
import zlib

import cv2
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate

from cuspid_ensemble.errors import ImageTooLarge, InputError, UnreadableImage, UnsuitableImage
from cuspid_ensemble.imaging.levels import stretch_levels
from cuspid_ensemble.imaging.picture import MAX_BYTES
from cuspid_ensemble.imaging.read import read_image
from saving import ENCODERS, FORMS, PATIENT, dataset, dicom, pillow, png, tiff, twelve_bit, written


@pytest.fixture(scope="module")
def grey(phantom):
    return stretch_levels(cv2.resize(phantom, (320, 161), interpolation=cv2.INTER_AREA))


@pytest.fixture(scope="module")
def files(grey):
    return {name: save(grey) for name, save in FORMS.items()}


@pytest.mark.parametrize("form", FORMS)
def test_one_picture_however_it_was_saved(form, files, grey):
    pixels = read_image(files[form]).pixels

    assert (pixels.dtype, pixels.shape) == (np.uint8, grey.shape)
    assert np.abs(pixels.astype(int) - grey)[8:].mean() < 3


@pytest.mark.parametrize(
    "kind", ["RLE", "jpeg_ls_lossless", "jp2klossless", "bigendian", "implicit"]
)
def test_files_from_other_encoders_match_the_plain_one(kind):
    plain, other = (
        read_image(open(get_testdata_file(name, download=False), "rb").read())  # noqa: SIM115
        for name in ("MR_small.dcm", f"MR_small_{kind}.dcm")
    )

    assert np.array_equal(plain.pixels, other.pixels)


@pytest.mark.parametrize("form", [name for name in FORMS if name != "zeros after the pixels"])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_file_cut_short_is_an_error(form, kept, files):
    with pytest.raises(UnreadableImage, match=r"cut short|ends after"):
        read_image(files[form][: max(200, int(len(files[form]) * kept))])


@pytest.mark.parametrize("syntax", [each for each in ENCODERS if each != uid.JPEGBaseline8Bit])
def test_half_a_codestream_in_a_whole_dicom_file_is_an_error(syntax, grey):
    made, stream = dataset(twelve_bit(grey), syntax), ENCODERS[syntax](twelve_bit(grey))
    made.PixelData = encapsulate([stream[: len(stream) // 2]])

    with pytest.raises(UnreadableImage, match="cut short"):
        read_image(written(made))


def test_half_a_jpeg_with_an_end_marker_is_an_error_but_padding_is_not(grey):
    whole = pillow(grey, "JPEG")

    with pytest.raises(UnreadableImage, match="cut short"):
        read_image(whole[: len(whole) // 2] + b"\xff\xd9")
    padded = read_image(whole[:-2] + bytes(40) + b"\xff\xd9")
    assert np.array_equal(padded.pixels, read_image(whole).pixels)


@pytest.mark.parametrize(
    ("pixels", "layout"),
    [
        (np.asarray, {}),
        (np.asarray, {"tile": (64, 48)}),
        (lambda g: g > 99, {}),
        (lambda g: np.dstack([g] * 4), {"photometric": "separated"}),
        (lambda g: np.dstack([g] * 3), {"photometric": "ycbcr", "subsampling": (1, 1)}),
        (lambda g: np.stack([g] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_an_lzw_code_that_was_never_defined_is_an_error_and_no_crash(grey, pixels, layout):
    data = bytearray(tiff(pixels(grey), compression="lzw", rowsperstrip=37, **layout))
    assert read_image(bytes(data)).pixels.shape == grey.shape
    start = tifffile.TiffFile(io.BytesIO(data)).pages[0].dataoffsets[-1]
    codes = "".join(f"{code:09b}" for code in (256, 1, 2, 256, 320, 258, 259, 260))
    data[start : start + 9] = int(codes, 2).to_bytes(9)

    with pytest.raises(UnreadableImage, match="damaged"):
        read_image(bytes(data))


def test_more_pixels_than_the_header_admits_is_an_error(grey):
    made = dataset(grey)
    made.Rows //= 4

    with pytest.raises(UnreadableImage, match="damaged"):
        read_image(written(made))


def test_short_pixel_data_says_how_many_rows_there_are(grey):
    with pytest.raises(UnreadableImage, match="ends after 100 of 161 rows"):
        read_image(dicom(twelve_bit(grey))[: -61 * 320 * 2])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"Dear colleague,\n", "not a DICOM"),
        (b"BMI of the patient: 23.4, as measured", "not a DICOM"),
        (b"%PDF-1.7\n" + bytes(300), "not a DICOM"),
        (bytes(1000), "not a DICOM"),
    ],
)
def test_what_is_no_image_names_the_cause(data, cause):
    with pytest.raises(UnreadableImage, match=cause):
        read_image(data)


def test_several_pictures_in_one_file_are_refused(grey):
    with pytest.raises(UnsuitableImage, match="3 frames"):
        read_image(dicom(grey, NumberOfFrames=3))
    with pytest.raises(UnreadableImage, match="several pictures"):
        read_image(tiff(np.stack([grey, grey]), photometric="minisblack"))


def test_limits_are_applied_from_the_header(grey):
    huge_png = bytearray(png(grey))
    huge_png[16:24] = struct.pack(">II", 30000, 30000)
    huge_png[29:33] = struct.pack(">I", zlib.crc32(huge_png[12:29]))
    huge_bmp = bytearray(pillow(grey, "BMP"))
    huge_bmp[18:26] = struct.pack("<ii", 30000, 30000)
    huge_jpeg = pillow(grey, "JPEG").replace(struct.pack(">HH", 161, 320), b"\x75\x30" * 2, 1)
    huge_tiff = tiff(grey).replace(struct.pack("<II", 1, 320), struct.pack("<II", 1, 10**7), 1)

    for data in (huge_png, huge_bmp, huge_jpeg, huge_tiff, dicom(grey, Rows=30000, Columns=30000)):
        with pytest.raises(ImageTooLarge, match="100 million"):
            read_image(bytes(data))
    with pytest.raises(ImageTooLarge, match="256 MiB"):
        read_image(bytes(MAX_BYTES + 1))


@pytest.mark.parametrize(
    ("orientation", "side"),
    [(None, None), (["L", "F"], "image_left"), (["R", "F"], "image_right"), (["A", "F"], None)],
)
def test_the_patients_right_comes_from_the_orientation(orientation, side, grey):
    assert read_image(dicom(grey, PatientOrientation=orientation)).patient_right == side


@pytest.mark.parametrize(
    ("tags", "years"),
    [
        ({}, None),
        ({"PatientAge": "009Y"}, 9),
        ({"PatientAge": "120M"}, 10),
        ({"PatientAge": "000Y"}, None),
        ({"PatientBirthDate": "20180101", "StudyDate": "20260101"}, 8),
        ({"PatientBirthDate": "20260101", "StudyDate": "20260101"}, None),
    ],
)
def test_age(tags, years, grey):
    assert read_image(dicom(grey, **tags)).age_years == pytest.approx(years, abs=0.01)


def test_a_bad_header_value_is_not_quoted(grey, caplog):
    with pydicom.config.disable_value_validation():
        data = dicom(grey, WindowCenter="7654321", WindowWidth="1").replace(b"7654321", b"Example")

    assert read_image(data).pixels.shape == grey.shape
    assert "Example" not in caplog.text


@given(
    st.sampled_from(sorted(FORMS)), st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)))
)
def test_damage_gives_a_picture_or_an_input_error(files, form, damage):
    data = bytearray(files[form])
    for place, value in damage:
        data[place] = value
    try:
        assert read_image(bytes(data)).pixels.ndim == 2
    except InputError as error:
        assert PATIENT not in str(error)
