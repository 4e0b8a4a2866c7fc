import csv
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuspid_ensemble.errors import InvalidLabels, InvalidOptions
from cuspid_ensemble.imaging.read import read_image
from cuspid_station.exposure import Judgement
from cuspid_station.feedback.audit import as_text
from cuspid_station.feedback.dataset import export_labels
from cuspid_training.box_labels import bounds
from cuspid_training.evaluation.evaluate import evaluate
from cuspid_training.evaluation.sets import Sets
from running import cuspid
from station.examples import FINDINGS, REPORT, add_analysed, spool_in, xray

CLEAR = {"shows_name": False}


def judged(spool, image, report=REPORT, received=None, **said):
    exposure = add_analysed(spool, image, report, received)
    spool.judge(exposure, Judgement(**said))
    return exposure


def test_judgements_merge_can_be_taken_back_and_must_fit_the_report(station):
    with spool_in(station.state) as spool:
        identifier = add_analysed(spool, xray()).id
    station.start()

    def tap(**change):
        return station.http.patch(f"/api/exposures/{identifier}/judgement", json=change).status_code

    assert tap(grade="N") == tap(findings={0: True}) == tap(findings={1: False}) == 204
    assert tap(findings={0: None}) == tap(checks={"chin_position": "too_low"}) == 204
    wrong = [{"grade": "B"}, {"findings": {2: True}}, {"checks": {"coverage": "too_low"}}]
    wrong += [{"missed": {"11": True}}, {"nothing_found": True}]
    assert {tap(**change) for change in wrong} == {422}
    station.kill()
    expected = Judgement(grade="N", findings={1: False}, checks={"chin_position": "too_low"})
    assert Judgement(**station.start().detail(identifier)["judgement"]) == expected
    assert [each["id"] for each in station.board()["to_review"]] == [identifier]
    tap(**CLEAR)
    assert station.board()["to_review"] == []


def test_reviewed_labels_export_as_sets_that_evaluation_reads(tmp_path, client):
    mirrored = REPORT.model_copy(update={"patient_right": "image_right"})
    healthy = REPORT.model_copy(update={"findings": []})
    both, chin = {0: True, 1: False}, {"chin_position": "too_low"}
    with spool_in(tmp_path / "state") as spool:
        judged(spool, image := xray(), findings=both, missed={"18": True}, checks=chin, **CLEAR)
        judged(spool, xray(PatientID="2"), mirrored, findings=both, **CLEAR)
        judged(spool, xray(PatientID="3"), healthy, nothing_found=True, **CLEAR)
        judged(spool, xray(), findings={0: True}, **CLEAR)
        judged(spool, xray(), findings=both, shows_name=True)
        judged(spool, xray(), findings=both)
        judged(spool, xray(), grade="A", **CLEAR)
    out = tmp_path / "set"
    said = cuspid("dataset", "--state", tmp_path / "state", "--out", out).stdout
    assert said.splitlines()[:-1] == [
        *("3 in findings", "1 in quality", "1 left out of findings, only partly judged"),
        *("1 left out, showing a name", "1 left out, not yet reviewed for names"),
    ]
    for path in filter(lambda each: each.is_file(), out.rglob("*")):
        assert not any(each in path.read_bytes() for each in (b"Example", b"4711", b"1.2.826"))

    sets = Sets.read([out / "findings", out / "quality"], "all", None)
    none, flipped, plain = sorted(sets.boxed, key=lambda each: len(each.names))
    boxes = [(bounds(e.outlines) * [800, 400, 800, 400]).round().tolist() for e in (plain, flipped)]
    assert boxes == [[[*FINDINGS[0]["box"]], [190, 130, 220, 195]], [[170, 200, 240, 250]]]
    assert none.names == ()
    pixels = read_image(image).pixels
    assert np.array_equal(read_image(flipped.path.read_bytes()).pixels, pixels[:, ::-1])
    assert [each.classes for each in sets.classified] == [{"chin_position": 2}]
    assert all(Sets.read([out / "findings"], split, None).boxed for split in ("train", "val"))
    assert evaluate(client, sets).failed == []


def test_an_export_needs_labels_and_an_empty_folder(tmp_path):
    with spool_in(tmp_path) as spool:
        judged(spool, xray(), checks={"coverage": "ok"})
        with pytest.raises(InvalidLabels, match="1 left out, not yet reviewed"):
            export_labels(spool, tmp_path / "set")
        with pytest.raises(InvalidOptions, match="not empty"):
            export_labels(spool, tmp_path)


def test_the_audit_counts_grades_and_faults_by_kind_unit_and_month(tmp_path):
    unit = "=1+1<b>"
    may, june = datetime(2025, 5, 31, 23).timestamp(), datetime(2025, 6, 30, 23).timestamp()
    with spool_in(tmp_path) as spool:
        for grade in "A" * 19 + "N":
            judged(spool, xray(StationName="Room 1"), received=may, grade=grade)
        judged(spool, xray(StationName=unit), received=june, grade="N")
        judged(spool, xray(StationName=unit), received=june, checks={"chin_position": "ok"})
        judged(spool, xray(Modality="IO"), received=june, grade="A")
        judged(spool, xray(), received=june + 7200, grade="N")
        spool.expire(float("inf"))
    period = ("--from", "2025-05-01", "--to", "2025-06-30")
    cuspid("audit", "--state", tmp_path, *period, "--out", tmp_path)

    with (tmp_path / "audit.csv").open(encoding="utf-8-sig") as file:
        rows = {(r["kind"], r["unit"], r["month"]): r for r in csv.DictReader(file)}
    columns = ("images", "percent_a", "target_95", "chin_position_too_high")
    table = {key: [row[name] for name in columns] for key, row in rows.items()}
    assert table["panoramic", "all", "all"] == ["22", "90.4", "not met", "21"]
    assert table["panoramic", "Room 1", "2025-05"] == ["20", "95.0", "met", "20"]
    assert table["panoramic", f"'{unit}", "2025-06"] == ["2", "0.0", "not met", "1"]
    assert table["intraoral", "all", "all"][:3] == ["1", "100.0", "met"]
    assert rows["panoramic", "all", "all"]["tongue_position_assessed"] == "0"
    page = (tmp_path / "audit.html").read_text()
    assert all(each in page for each in ("90.4% A", "=1+1&lt;b&gt;", "at least 100", "<svg"))


@given(st.text("=+-@\t\r\n ;a1'\uff1d"))
def test_no_cell_starts_a_formula(cell):
    assert as_text(cell)[0] in "'a1"
    assert not set(as_text(cell)) & set("\t\r\n;")
