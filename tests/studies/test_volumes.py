import asyncio
import tracemalloc

import numpy as np
import pytest
from pydicom import uid

from cbct import multi_frame, save, series, slices
from cuspid import (
    AsyncClient,
    Client,
    ImageTooLarge,
    ModelMissing,
    UnreadableImage,
    UnsuitableImage,
)
from cuspid.volume import Volume
from running import cuspid, json_lines
from saving import PATIENT, png

PICTURES = slices()
FILES = series(PICTURES)
TEETH = [("left", 5, 11), ("right", 9, 19)]


def teeth_in(report):
    return sorted((each.side, each.slices[0], each.slices[-1]) for each in report.findings)


def test_a_series_in_any_order_gives_one_finding_for_each_tooth(studies, tmp_path):
    scout = series(PICTURES[:1], orientation=[0, 1, 0, 0, 0, -1])
    folder = save([*FILES, FILES[3], *scout, b"A viewer's notes"], tmp_path)

    report = studies.analyze(folder, study="sinus")

    assert teeth_in(report) == TEETH
    assert (report.volume.slices, report.volume.spacing_mm, report.notes) == (24, 0.5, [])
    assert all(each.position_mm == (each.slice - 1) * 0.5 - 3 for each in report.findings)
    assert report.source == str(folder)


@pytest.mark.parametrize(
    ("volume", "spacing_mm"),
    [
        (lambda: multi_frame(PICTURES), 0.5),
        (lambda: multi_frame(PICTURES, uid.JPEGLSLossless), 0.5),
        (lambda: multi_frame(PICTURES, uid.DeflatedExplicitVRLittleEndian), 0.5),
        (lambda: multi_frame(PICTURES, uid.ImplicitVRLittleEndian, enhanced=False), None),
        (lambda: series(PICTURES, orientation=[-1, 0, 0, 0, -1, 0]), 0.5),
        (lambda: series(PICTURES[::-1], ImagePositionPatient=None), None),
        (lambda: list(map(png, PICTURES)), None),
        (lambda: np.array(PICTURES), None),
    ],
)
def test_every_form_of_a_volume_gives_the_same_teeth(studies, volume, spacing_mm):
    report = studies.analyze(volume(), study="sinus")

    assert (teeth_in(report), report.volume.spacing_mm) == (TEETH, spacing_mm)


def test_the_asyncio_client_joins_them_too(all_studies):
    async def analyse():
        async with AsyncClient(all_studies.address) as client:
            return await client.analyze(FILES, study="sinus")

    assert teeth_in(asyncio.run(analyse())) == TEETH


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        (FILES[:1] + FILES[3:4], 0),  # Two slices alone show no spacing to fall short of.
        (FILES[:1] + FILES[2:4], 1),
        ([*FILES[:2], FILES[2][:-9], FILES[3]], 1),
        ([*FILES[:2], FILES[2][:100], FILES[3]], 1),
        (series(PICTURES[:4], SpacingBetweenSlices=0.25), 3),
        (series(PICTURES[:4], ImagePositionPatient=None)[::3], 2),
        (series([np.zeros((256, 256)), *PICTURES[:3]]), 0),
    ],
)
def test_missing_slices_are_named_and_never_pass_for_nothing_found(studies, files, missing):
    report = studies.analyze(files, study="sinus")

    assert report.volume.missing == missing
    assert [note.code for note in report.notes] == ["missing_slices"] * bool(missing)
    assert (report.summary == "Nothing found") == (not missing)


@pytest.mark.parametrize(
    ("volume", "error", "words"),
    [
        (list, UnreadableImage, "no slices"),
        (lambda: multi_frame(PICTURES)[:-9], UnreadableImage, "cut short"),
        (lambda: multi_frame(PICTURES, uid.JPEGLSLossless)[:-99_000], UnreadableImage, "cut short"),
        (lambda: FILES + series(PICTURES, SeriesInstanceUID="9"), UnsuitableImage, "2 series"),
        (lambda: FILES + series(PICTURES), UnsuitableImage, "one position"),
        (lambda: series(PICTURES, orientation=[1, 0, 0, 0, 0, -1]), UnsuitableImage, "axial"),
        (lambda: series(np.zeros((3, 99, 99))), UnsuitableImage, "blank"),
        (lambda: FILES[:1] * 5001, ImageTooLarge, "5,000"),
    ],
)
def test_what_is_not_one_whole_volume_is_refused_by_name(studies, volume, error, words):
    with pytest.raises(error, match=words):
        studies.analyze(volume(), study="sinus")


def test_a_volume_needs_its_model(server):
    with Client(server.address) as client, pytest.raises(ModelMissing, match="cuspid train sinus"):
        client.analyze(FILES, study="sinus")


def test_400_frames_stream_from_the_disk_and_name_no_patient(tmp_path):
    (path := tmp_path / "volume.dcm").write_bytes(multi_frame(PICTURES[:1] * 400, enhanced=False))
    volume = Volume([path])

    tracemalloc.start()
    named = [PATIENT.encode() in each for each in volume.files()]
    held = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert named == [False] * 400
    assert held < path.stat().st_size / 20


def test_the_command_takes_each_series_as_one_input_and_resumes(all_studies, tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "out"
    save(FILES, scans / "1.2.840.7")
    save(
        [
            *series(PICTURES[:3], SeriesInstanceUID="7"),
            *series(PICTURES[:4], SeriesInstanceUID="8"),
        ],
        scans / "two",
    )
    (scans / "whole.dcm").write_bytes(multi_frame(PICTURES))
    call = ["analyze", scans, "--study", "sinus", "--server", all_studies.address, "--out", out]

    lines = json_lines(cuspid(*call, "--json", "--dicom"))

    assert sorted(each["volume"]["slices"] for each in lines) == [3, 4, 24, 24]
    assert lines[0]["source"] == str(scans / "1.2.840.7")
    assert len(list(out.rglob("*.png"))) == len(list(out.rglob("*.sr.dcm"))) == 4
    before = (out / "whole.png").stat().st_mtime_ns
    (scans / "1.2.840.7" / "IM3").unlink()
    assert "2 findings in an incomplete series" in cuspid(*call, "--dicom").stdout
    assert "missing_slices" in (out / "1.2.840.7.json").read_text()
    assert (out / "whole.png").stat().st_mtime_ns == before
