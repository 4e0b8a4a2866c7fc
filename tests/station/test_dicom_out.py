import io
import subprocess
import sys
import time
from datetime import datetime

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import uid

from cuspid.overlay import draw_overlay
from cuspid_station.dicom_out.objects import result_files, result_objects
from cuspid_station.dicom_out.structured import tooth_code
from running import cuspid, json_lines
from saving import FORMS, png
from station.examples import FINDINGS, REPORT, grey, xray
from station.peers import free_port, program, run

OVERLAY = draw_overlay(grey(), REPORT)
NOTHING = REPORT.model_copy(update={"findings": [], "laterality": "from_dicom"})
SOURCES = ["no window", "MONOCHROME1", "slope and intercept", "VOI table", "blank window"]
SOURCES += ["several windows", "RGB DICOM", "no meta, implicit"]


def made_from(image, report=REPORT):
    files = result_files(image, report, OVERLAY)
    return {suffix[1:3]: pydicom.dcmread(io.BytesIO(data)) for suffix, data in files.items()}


@pytest.mark.parametrize(
    ("form", "report"), [("8-bit DICOM", NOTHING), *((form, REPORT) for form in SOURCES)]
)
def test_the_validator_finds_no_error(form, report, tmp_path):
    files = result_files(FORMS[form](grey()), report, OVERLAY)
    assert len(files) == (2 if form == "RGB DICOM" else 3)
    for suffix, data in files.items():
        (file := tmp_path / f"result{suffix}").write_bytes(data)
        said = run(program("dciodvfy"), file).stderr
        assert [line for line in said.splitlines() if line.startswith("Error")] == [], suffix
    read = run(program("dsrdump"), tmp_path / "result.sr.dcm")
    assert report.summary in read.stdout


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("name", "character_set"),
    [
        ("王小明".encode("gbk"), None),
        ("Müller^Jörg".encode("latin-1"), None),
        ("Müller^Jörg".encode("latin-1"), "ISO_IR 192"),
        ("Παπά^Ελένη".encode(), "ISO_IR 192"),
        ("Sato=佐藤".encode("iso2022_jp"), ["", "ISO 2022 IR 87"]),
        (b"No carets", None),
    ],
)
def test_the_identity_is_copied_byte_for_byte(name, character_set, syntax):
    tags = {"SpecificCharacterSet": character_set} if character_set else {}
    tags |= {"PatientName": name, "IssuerOfPatientID": "Here", "PatientSex": "U"}
    source = pydicom.dcmread(io.BytesIO(image := xray(syntax, **tags)))
    for made in made_from(image).values():
        assert made.get_item("PatientName").value.rstrip() == name
        for keyword in ("PatientID", "StudyInstanceUID", *tags.keys() - {"PatientName"}):
            assert made[keyword].value == source[keyword].value
        assert made.SeriesInstanceUID != source.SeriesInstanceUID
        assert "unverified machine output" in made.SeriesDescription


def test_the_objects_say_what_the_report_says():
    files = result_files(xray(PhotometricInterpretation="MONOCHROME1"), REPORT, OVERLAY)
    document = highdicom.sr.srread(io.BytesIO(files[".sr.dcm"]))
    assert (document.VerificationFlag, document.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert document.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    groups = document.content.get_planar_roi_measurement_groups()
    assert [tuple(g.roi.value[[0, 2]].ravel()) for g in groups] == [f["box"] for f in FINDINGS]
    assert groups[0].finding_sites[0].value.meaning == "Mandibular left third molar tooth"

    state = pydicom.dcmread(io.BytesIO(files[".pr.dcm"]))
    outline = state.GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicData
    assert (*outline[:2], *outline[4:6]) == FINDINGS[0]["box"]
    assert state.PresentationLUTShape == "INVERSE"
    capture = pydicom.dcmread(io.BytesIO(files[".sc.dcm"])).pixel_array
    assert np.array_equal(capture[225, 560], (255, 176, 46))


def test_every_tooth_has_its_own_code():
    codes = {n: tooth_code(n) for q in (10, 20, 30, 40) for n in range(q + 1, q + 9)}
    assert len({code.value for code in codes.values()}) == 32
    assert codes[12].meaning == "Permanent maxillary right lateral incisor tooth"


def test_a_result_made_twice_is_the_same_objects():
    image, moment = xray(), datetime(2030, 1, 2)
    first, again = (result_objects(image, REPORT, OVERLAY, moment) for _ in range(2))
    assert first == again
    other = result_objects(image, NOTHING, OVERLAY, moment)
    assert other["sr"].SOPInstanceUID != first["sr"].SOPInstanceUID


def test_results_join_the_study_in_the_pacs_and_are_not_analysed_when_they_return(station, orthanc):
    orthanc.start()
    station.start(pacs=orthanc.address)
    orthanc.http.post("/instances", content=(image := xray())).raise_for_status()
    assert station.store(image)
    station.settled(1)
    (study,) = orthanc.http.get("/studies").json()
    series = orthanc.http.get(f"/studies/{study}/series").json()
    assert sorted(each["MainDicomTags"]["Modality"] for each in series) == ["OT", "PR", "PX", "SR"]

    (overlay,) = station.out.glob("*.png")
    assert station.upload(overlay.read_bytes()).json()["error"]["code"] == "own_output"
    (station.watch / "copy.png").write_bytes(overlay.read_bytes())
    for each in orthanc.instances():
        data = orthanc.http.get(f"/instances/{each}/file").content
        assert station.store(data)
        (station.watch / each).write_bytes(data)
    time.sleep(1)
    station.settled(1)


def test_a_pacs_may_take_only_implicit_vr_and_only_some_objects(station):
    name, port, stored = "王小明".encode("gbk"), free_port(), station.home / "stored"
    command = [sys.executable, "-m", "pynetdicom", "storescp", str(port), "-ba", "127.0.0.1"]
    with subprocess.Popen([*command, "-xi", "-od", stored]) as pacs:
        try:
            station.start(pacs=f"ANY@127.0.0.1:{port}", pacs_objects=["sr", "sc"])
            station.upload(xray(PatientName=name))
            station.settled(1)
        finally:
            pacs.kill()
    made = [pydicom.dcmread(path) for path in stored.iterdir()]
    assert {each.Modality: each.PatientName.original_string for each in made} == {
        "SR": name,
        "OT": name,
    }


def test_analyze_writes_the_same_objects(tmp_path, server):
    (tmp_path / "scan.dcm").write_bytes(xray())
    (tmp_path / "plain.png").write_bytes(png(grey()))
    command = ("analyze", tmp_path, "--server", server.address, "--json")
    cuspid(*command, "--dicom", status=2)
    for flags in ((), ("--dicom",), ("--dicom",)):
        assert len(json_lines(cuspid(*command, "--out", tmp_path, *flags))) == 2
    kinds = {path.name: pydicom.dcmread(path).Modality for path in tmp_path.glob("*.*.dcm")}
    assert kinds == {"scan.sr.dcm": "SR", "scan.pr.dcm": "PR", "scan.sc.dcm": "OT"}
