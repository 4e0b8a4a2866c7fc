"""The intraoral, periapical and sinus studies at the station."""

import io

import pydicom
import pytest

from cbct import multi_frame, series, slices
from cuspid.overlay import draw_overlay
from cuspid.synthetic import synthetic_input
from cuspid_ensemble.study import INTRAORAL
from cuspid_station.dicom_out.objects import result_files
from saving import dicom
from station.peers import program, run


def test_each_study_is_chosen_grouped_and_delivered(station, all_studies):
    station.start(server=all_studies.address, quiet_s=3)
    coronal, sagittal = synthetic_input("periapical", 1000)
    station.upload(dicom(INTRAORAL.phantom(1001), Modality="IO"))
    station.upload(synthetic_input("intraoral", 1000), name="Intraoral/a.png")
    station.upload(sagittal, name="periapical/26_sagittal.png")
    for _ in range(2):
        station.upload(coronal, name="periapical/26_coronal.png")
    station.upload(synthetic_input("periapical", 1001)[0], name="periapical/26_coronal.png")
    for file in series(slices()):
        station.upload(file)

    today = station.settled(5)[::-1]

    assert [(each["study"], each["files"], each["summary"] or each["state"]) for each in today] == [
        *[("intraoral", 1, "1 finding")] * 2,
        ("periapical", 2, "1 finding"),
        ("periapical", 1, "failed"),
        ("sinus", 24, "2 findings"),
    ]
    assert len(list(station.out.rglob("*.png"))) == 4


def test_a_pair_keeps_its_views_whichever_came_first(station, all_studies, studies):
    station.start(server=all_studies.address)
    pair = synthetic_input("periapical", 1000)
    station.upload(pair[1], name="periapical/sagittal.png")
    station.upload(pair[0], name="periapical/coronal.png")

    heat_maps = station.detail(station.settled(1)[0]["id"])["result"]["heat_maps"]

    assert heat_maps[0]["values"] == studies.analyze(pair, study="periapical").heat_maps[0].values


@pytest.mark.parametrize("form", [series, multi_frame])
def test_a_volumes_dicom_results_point_at_each_tooths_own_slice(form, studies, tmp_path):
    volume = form(slices())
    report = studies.analyze(volume, study="sinus")

    files = result_files(volume, report, draw_overlay(volume, report))

    assert sorted(files) == [".sc.dcm", ".sr.dcm"]
    for suffix, data in files.items():
        (file := tmp_path / f"result{suffix}").write_bytes(data)
        assert "Error" not in run(program("dciodvfy"), file).stderr
    content = pydicom.dcmread(io.BytesIO(files[".sr.dcm"])).ContentSequence[-1]
    references = [
        each.value[0] for each in content.iterall() if each.keyword == "ReferencedSOPSequence"
    ]
    for finding, reference in zip(report.findings, references[1:], strict=True):
        if form is series:
            source = pydicom.dcmread(io.BytesIO(volume[finding.slice - 1]))
            assert reference.ReferencedSOPInstanceUID == source.SOPInstanceUID
        else:
            assert reference.ReferencedFrameNumber == 25 - finding.slice
