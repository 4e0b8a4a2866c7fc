"""The bundled models, through Triton."""

import cv2
import numpy as np
import pytest

from cuspid import Failure, UnsuitableImage
from cuspid_ensemble.imaging.levels import stretch_levels
from cuspid_ensemble.panoramic.checks import ADVICE
from cuspid_training.negatives import sample_pictures
from saving import FORMS, dicom


def found(report):
    return {each.tooth: each for each in report.findings if each.score > 0.5}


def assert_alike(report, reference):
    assert report.image == reference.image
    assert found(reference).keys() <= {each.tooth for each in report.findings}
    for finding in report.findings:
        if twin := found(reference).get(finding.tooth):
            assert finding.box == pytest.approx(twin.box, abs=reference.image.width / 150)
            assert finding.score == pytest.approx(twin.score, abs=0.1)
    for name, check in reference.quality.items():
        assert report.quality[name].score == pytest.approx(check.score, abs=0.12)


@pytest.fixture(scope="module")
def real(data):
    return stretch_levels(cv2.imread(str(data / "full-size" / "1092.png"), 0))


def test_the_phantoms_two_impacted_teeth_are_found_and_named(client, phantom, bundled):
    report = client.analyze(phantom)

    assert {each.tooth for each in report.findings} == {38, 48}
    assert found(report)[38].box == pytest.approx((1140, 435, 1274, 543), abs=30)
    assert report.quality.keys() == ADVICE.keys()
    assert report.laterality == "assumed"
    assert report.models["quality"].evidence == "model-labelled"
    assert bundled.cards["yolo"].sha256.startswith(report.models["yolo"].checksum)


def test_one_radiograph_gives_one_report_however_it_was_saved(client, real):
    small = cv2.resize(real, (1470, 717), interpolation=cv2.INTER_AREA)
    reference = client.analyze(small)
    assert found(reference)

    for report in client.analyze_many(save(small) for save in FORMS.values()):
        assert_alike(report, reference)


def test_a_mirrored_dicom_still_names_the_patients_own_side(client, phantom):
    usual = client.analyze(dicom(phantom, PatientOrientation=["L", "F"]))
    mirrored = client.analyze(dicom(phantom[:, ::-1], PatientOrientation=["R", "F"]))

    assert (mirrored.laterality, mirrored.patient_right) == ("from_dicom", "image_right")
    for before, after in zip(usual.teeth, mirrored.teeth, strict=True):
        x0, y0, x1, y1 = before.box
        assert after.number == before.number
        assert after.box == pytest.approx((1600 - x1, y0, 1600 - x0, y1), abs=0.11)
    assert found(mirrored)[38].box[2] < 800 < found(usual)[38].box[0]


def test_each_image_in_a_batch_gets_what_it_would_get_alone(client, phantom, phantom_png):
    toothless = phantom.copy()
    toothless[410:560, 310:455] = toothless[410:560, 1140:1290] = 95
    images = [phantom, toothless, phantom_png[:5000], phantom[40:, 60:], b""] * 3
    alone = [client.try_analyze(each) for each in images[:5]]

    assert list(client.analyze_many(images, in_flight=15)) == alone * 3
    assert [isinstance(each, Failure) for each in alone] == [False, False, True, False, True]
    assert alone[0].findings
    assert not alone[1].findings


def test_min_score_replaces_both_thresholds(client, phantom):
    nothing, everything = (client.analyze(phantom, min_score=each) for each in (1, 0))

    assert nothing.findings == nothing.teeth == []
    assert len(everything.findings) >= len(client.analyze(phantom).findings)
    assert nothing.quality == everything.quality


def test_a_childs_age_withholds_numbers_findings_and_measurements(client, phantom):
    report = client.analyze(dicom(phantom, PatientAge="008Y"))

    assert report.findings == report.teeth == []
    assert report.withheld == ["findings", "teeth"]
    assert report.summary == "Findings withheld: mixed dentition"
    assert report.quality["symmetry"].value == "not_assessed"


def test_a_childs_picture_does_the_same(client, data):
    report = client.analyze(data / "teeth" / "images" / "val" / "cate6-00021.jpg")

    assert [note.code for note in report.notes] == ["mixed_dentition"]


def test_impacted_canines_are_findings_and_no_sign_of_a_child(client, data):
    report = client.analyze(data / "teeth" / "images" / "val" / "cate8-00377.jpg")

    assert report.dentition.value == "ok"
    assert {13, 23} <= found(report).keys()


def test_a_white_mask_around_the_jaws_is_no_foreign_object(client, data):
    reports = client.analyze_many(sorted(data.glob("findings-oval/images/val/*"))[::6])

    assert np.mean([each.quality["foreign_object"].is_fault for each in reports]) < 0.25


def test_what_is_no_panoramic_is_refused(client, phantom):
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 256, (800, 1600), np.uint8)
    photos = [cv2.resize(each, (900, 500)) for each in sample_pictures("val")]
    ramp = np.tile(np.linspace(0, 255, 1600).astype(np.uint8), (800, 1))

    for picture in (np.zeros_like(phantom), noise, ramp, phantom[:40, :80], *photos):
        with pytest.raises(UnsuitableImage):
            client.analyze(picture)


def test_wrong_views_of_a_real_panoramic_are_refused(client, real):
    for view in (
        real[::-1],
        np.rot90(real),
        np.rot90(real, 2),
        255 - real,
        real[500:1100, 700:1300],
    ):
        with pytest.raises(UnsuitableImage, match="upright panoramic"):
            client.analyze(view)


def test_panoramics_from_every_unit_pass(client, data):
    paths = [*sorted(data.glob("*/images/val/*"))[::2], *data.glob("full-size/*")]

    assert [each for each in client.analyze_many(paths) if isinstance(each, Failure)] == []


@pytest.mark.parametrize(
    ("check", "warp"),
    [
        ("symmetry", {"lopsided": 0.25}),
        ("symmetry", {"lopsided": -0.25}),
        ("head_position", {"front": -0.35}),
        ("head_position", {"front": 0.35}),
        ("chin_position", {"smile": -0.35}),
    ],
)
def test_simulated_faults_raise_their_score(client, data, check, warp):
    from sklearn.metrics import roc_auc_score

    from cuspid_training.warp import Warp

    images = [cv2.imread(str(path), 0) for path in sorted(data.glob("teeth/images/val/*"))[::4]]
    bent = [Warp(**warp).apply(each, each.shape[::-1])[0] for each in images]

    scores = [each.quality[check].score for each in client.analyze_many(images + bent)]

    assert roc_auc_score([0] * len(images) + [1] * len(bent), scores) > 0.8
