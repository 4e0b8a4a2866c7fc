import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbct import LEFT, series, slices
from cuspid_ensemble.errors import InvalidLabels
from cuspid_training.case_labels import read_cases
from cuspid_training.examples import Example, Examples
from cuspid_training.periapical.evaluate import read as read_pairs
from cuspid_training.sinus.labels import read_slices
from cuspid_training.splitting import held_out
from saving import dicom, png

GREY = np.zeros((4, 4), np.uint8)


def made(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(png(GREY) if name.endswith(".png") else dicom(GREY))
    return root


def test_class_folders_give_labels_splits_and_patients(tmp_path):
    made(tmp_path, "Train/Dental Crowns/p7/IM1", "valid/Karies ö/a.png", "Train/x/.hidden.png")
    (tmp_path / "Train" / "Dental Crowns" / "notes.txt").write_text("Not an image")

    found = [(e.label, e.split, e.patient) for e in read_cases(tmp_path, "intraoral")]

    assert found == [("dental_crowns", "train", "p7"), ("karies_ö", "val", None)]


def test_a_spreadsheet_lists_pairs(tmp_path):
    made(tmp_path, "a/1.png", "a/2.png", "3.png", "4.png")
    rows = "Coronal;Sagittal;Label\r\na\\1.png;a\\2.png;Small lesion\r\n3.png;4.png;0\r\n;;\r\n"
    (tmp_path / "labels.CSV").write_text(rows, "utf-8-sig")

    found = read_pairs([tmp_path], "val", None)

    assert [(e.files[1].name, e.label) for e in found] == [
        ("2.png", "lesion"),
        ("4.png", "no_lesion"),
    ]


@pytest.mark.parametrize(
    ("names", "rows", "words"),
    [
        ([], None, "no labelled images"),
        (["lesion/1_coronal.png"], None, "1_coronal.png has no partner"),
        (["maybe/coronal.png", "maybe/sagittal.png"], None, "use lesion or no_lesion"),
        (["1.png"], "coronal,sagittal,label\n1.png,2.png,1", "line 2: no such image"),
        (["1.png"], "coronal,sagittal,label\n1.png,1.png,1", "line 2: this image is listed twice"),
        (["1.png"], "image,label\n1.png,1", "`coronal` and `sagittal`"),
    ],
)
def test_a_bad_label_is_located(names, rows, words, tmp_path):
    if rows:
        (tmp_path / "labels.csv").write_text(rows)

    with pytest.raises(InvalidLabels, match=words):
        read_pairs([made(tmp_path, *names)], "all", None)


@given(st.integers(0, 999))
def test_no_patient_or_copy_is_on_both_sides_of_the_split(seed):
    rng = np.random.default_rng(seed)
    labels, digests = rng.choice(["a", "b"], 60), rng.integers(0, 400, 60).astype(str)
    patients = np.array([f"p{each}" for each in rng.integers(0, 40, 60)])

    val = held_out([None] * 60, list(labels), list(patients), list(digests))

    assert 0 < val.sum() < 30
    assert not {*patients[val], *digests[val]} & {*patients[~val], *digests[~val]}


@pytest.mark.parametrize(
    ("splits", "labels", "words"),
    [
        ([None] * 9, "a" * 9, "two classes or more, and has: a"),
        ([None] * 3, "aab", "too few images to hold some out"),
        (["train", "train", "val"], "aab", "b has too few images"),
    ],
)
def test_too_little_to_train_on_is_named(splits, labels, words):
    pictures = np.arange(len(labels), dtype=np.uint8).reshape(-1, 1, 1, 1)
    rows = zip(map(tuple, pictures), labels, splits, strict=True)

    with pytest.raises(InvalidLabels, match=words):
        Examples([Example(*each, None, None) for each in rows])


def test_a_box_on_a_mirrored_slice_is_on_the_patients_side_or_the_clash_is_named(tmp_path):
    box = " ".join(map(str, [1 - LEFT[::2].mean(), LEFT[1::2].mean(), 0.09, 0.09]))
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (tmp_path / kind / split).mkdir(parents=True)
        (file,) = series(slices(1, left=[1]), orientation=[-1, 0, 0, 0, 1, 0])
        (tmp_path / "images" / split / "IM1").write_bytes(file)
        (tmp_path / "labels" / split / "IM1.txt").write_text(f"0 {box}")
    (tmp_path / "data.yaml").write_text("names: [Left sinus]")

    example = read_slices(tmp_path, None, 256)[0]

    x, y = example.extra[0].mean(axis=0).astype(int)
    assert (example.label, example.pictures[0][y + 7, x] > 200) == ("left", True)
    (tmp_path / "data.yaml").write_text("names: [right]")
    with pytest.raises(InvalidLabels, match="lies on the patient's left"):
        read_slices(tmp_path, None, 256)
