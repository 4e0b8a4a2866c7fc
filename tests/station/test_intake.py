import io
import os
import time

import numpy as np
import pydicom
import pytest
from pydicom import uid

from cuspid_ensemble.imaging.picture import MAX_BYTES
from cuspid_station.intake.arrival import examine
from saving import FORMS, dataset, dicom, png, written
from station.examples import grey, xray
from station.peers import program, run, until

STORESCU_FLAGS = {
    uid.ImplicitVRLittleEndian: "-xi",
    uid.ExplicitVRBigEndian: "-xb",
    uid.DeflatedExplicitVRLittleEndian: "-xd",
    uid.RLELossless: "-xr",
    uid.JPEGLosslessSV1: "-xs",
    uid.JPEGExtended12Bit: "-xx",
    uid.JPEGLSLossless: "-xt",
    uid.JPEG2000Lossless: "-xv",
}
SMALL = np.zeros((8, 8), np.uint16)


@pytest.mark.parametrize(
    ("kind", "modality", "study"),
    [
        (uid.DigitalXRayImageStorageForPresentation, "PX", "panoramic"),
        (uid.DigitalXRayImageStorageForProcessing, "DX", "panoramic"),
        (uid.ComputedRadiographyImageStorage, "CR", "panoramic"),
        (uid.SecondaryCaptureImageStorage, "OT", "panoramic"),
        (uid.DigitalIntraOralXRayImageStorageForProcessing, "DX", "intraoral"),
        (uid.SecondaryCaptureImageStorage, "IO", "intraoral"),
        (uid.CTImageStorage, "CT", "sinus"),
        (uid.EnhancedCTImageStorage, "", "sinus"),
        (uid.XRay3DCraniofacialImageStorage, "DX", "sinus"),
        (uid.VLPhotographicImageStorage, "XC", None),
    ],
)
def test_tags_choose_the_study(kind, modality, study):
    assert examine(dicom(SMALL, SOPClassUID=kind, Modality=modality), "test").study == study


def test_every_form_of_file_is_taken_as_whole():
    arrivals = {name: examine(save(grey()), "test") for name, save in FORMS.items()}
    assert [
        n for n, each in arrivals.items() if not each.readable or each.study != "panoramic"
    ] == []


def test_the_unit_may_use_any_syntax(station):
    station.start()
    assert (
        run(program("echoscu"), "-aec", "CUSPID", "127.0.0.1", station.dicom_port).returncode == 0
    )
    for syntax, flag in STORESCU_FLAGS.items():
        assert station.store(xray(syntax), flag), syntax.name
    assert {each["state"] for each in station.settled(len(STORESCU_FLAGS))} == {"analysed"}
    assert len(station.results()) == len(list(station.out.glob("*.png"))) == len(STORESCU_FLAGS)


def test_one_image_by_every_way_in_gives_one_result(station, client):
    station.start()
    image = xray()
    assert station.store(image)
    assert station.store(image, "-xi")
    identifier = station.upload(image).json()["id"]
    (station.watch / "a.dcm").write_bytes(image)
    # The same UID over another patient is a corrected copy, not a repeat.
    corrected = pydicom.dcmread(io.BytesIO(image))
    corrected.PatientID = "ID-2"
    (station.watch / "b.dcm").write_bytes(written(corrected))
    assert [each["patient_id"] for each in station.settled(2)] == ["ID-2", "ID-4711"]
    expected = client.analyze(image).model_dump(mode="json") | {"source": corrected.SOPInstanceUID}
    assert station.detail(identifier)["result"] == expected
    assert len(station.results()) == 2


def test_what_no_model_fits_is_shown_as_such_and_a_series_is_one_exposure(station):
    station.start(quiet_s=3)
    series = {"SeriesInstanceUID": "1.2.3", "SOPClassUID": uid.CTImageStorage, "Modality": "CT"}
    slices = [dicom(SMALL, **series) for _ in range(4)]
    for each in (*slices[:3], slices[0]):
        assert station.upload(each).status_code == 202
    assert [(each["state"], each["files"]) for each in station.board()["today"]] == [("waiting", 3)]
    station.upload(dicom(SMALL, Modality="IO"))
    station.upload(dicom(SMALL, Modality="MR"))
    assert {each["state"] for each in station.settled(3)} == {"no_model"}

    station.upload(slices[3])
    assert station.settled(3)[-1]["files"] == 4
    codes = sorted(each["error"]["code"] for each in station.results())
    assert codes == ["model_missing", "model_missing", "unsuitable_image"]


def test_bad_uploads_are_refused_and_a_damaged_image_fails_visibly(station):
    station.start()
    dose = dataset(SMALL, SOPClassUID=uid.XRayRadiationDoseSRStorage)
    del dose.Rows
    assert station.upload(b"").status_code == station.upload(b"notes").status_code == 415
    assert station.upload(written(dose)).json()["error"]["code"] == "unsuitable_image"
    assert not station.store(written(dose))
    station.upload(xray()[:-9000], name="../../cut.dcm")
    assert station.settled(1)[0]["state"] == "failed"
    assert [each["source"] for each in station.results()] == ["../../cut.dcm"]
    assert not list(station.home.rglob("cut*"))


def test_a_file_is_read_once_it_is_whole_and_the_folder_is_left_alone(station):
    station.start(quiet_s=60)
    image, file = xray(), station.watch / "Example Patient.dcm"
    (station.watch / "unit.xml").write_text("<log/>")
    for unfinished in (b"", image[:300_000], image[:300_000].ljust(len(image), b"\0")):
        file.write_bytes(unfinished)
        time.sleep(0.8)
    assert station.board()["today"] == []
    file.write_bytes(image)
    before = {path: path.stat().st_mtime_ns for path in (station.watch, *station.watch.iterdir())}
    assert station.settled(1)[0]["state"] == "analysed"
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert sorted(p.name for p in station.out.glob("E*")) == [
        f"{file.stem}.json",
        f"{file.stem}.png",
    ]


def test_a_stalled_writer_and_a_reused_name_each_get_the_right_results(station):
    station.start(quiet_s=0.5)
    image, file = xray(), station.watch / "scan.dcm"
    file.write_bytes(image[:300_000])
    assert station.settled(1)[0]["state"] == "failed"
    file.write_bytes(image)
    until(lambda: station.settled(1)[0]["state"] == "analysed")
    assert ["error" in each for each in station.results()] == [False]
    for count, later in enumerate((xray()[:300_000], xray()), start=2):
        file.write_bytes(later)
        station.settled(count)
    assert sorted("error" in each for each in station.results()) == [False, False, True]


def test_a_share_that_drops_misses_nothing_and_repeats_nothing(station):
    station.start()
    (station.watch / "first.png").write_bytes(png(grey()))
    (first,) = station.settled(1)
    away = station.watch.rename(station.home / "away")
    until(lambda: "folder" in station.board()["alerts"])
    (away / "second.dcm").write_bytes(xray())
    os.utime(away / "first.png")
    away.rename(station.watch)
    assert first in station.settled(2)
    assert station.board()["alerts"] == {}


def test_a_file_past_the_limit_is_reported_and_blocks_nothing(station):
    with (station.watch / "huge.dcm").open("wb") as huge:
        huge.truncate(MAX_BYTES + 1)
    (station.watch / os.fsdecode(b"M\xfcller.dcm")).write_bytes(xray())
    station.start(quiet_s=0.5)
    assert station.settled(1)[0]["state"] == "analysed"
    assert "too large: 1" in until(lambda: station.board()["alerts"].get("folder"))


def test_an_archive_does_not_displace_the_patient_on_the_screen(station):
    (old := station.watch / "old.dcm").write_bytes(xray())
    os.utime(old, (10**9, 10**9))
    station.start()
    until(station.results)
    assert station.board()["today"] == []
