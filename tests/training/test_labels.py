import json

import numpy as np
import pytest

from cuspid_ensemble.errors import InvalidLabels
from cuspid_ensemble.panoramic.checks import QUESTIONS
from cuspid_training.box_labels import bounds, read_yolo
from cuspid_training.class_labels import read_classes, read_rows
from cuspid_training.coco_labels import read_coco
from cuspid_training.recipe import RECIPES
from labelling import yolo_folder

CLEAN = "image,coverage,chin_position\na.png,ok,too_high\nb b.png,incomplete,\n"


@pytest.fixture
def csv_labels(tmp_path):
    for name in ("a.png", "b b.png"):
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        rows = read_classes(tmp_path / "labels.csv", tmp_path, QUESTIONS)
        return {each.path.name: each.classes for each in rows}

    return read


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return yolo_folder(tmp_path_factory.mktemp("set"), 0, 1)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "Quality audit,,\n,,\n" + CLEAN + ",,\n\n",
        'Image , Coverage,Chin Position,,Notes\n"a.png", OK ,Too high,,"x, y"\n'
        "b b.png,Incomplete,N/A\n",
        "image;coverage;chin_position\na.png;0;1,0\nb b.png;1.0;?\n",
    ],
)
def test_csv_as_spreadsheets_save_it(csv_labels, text):
    assert csv_labels(text) == {
        "a.png": {"coverage": 0, "chin_position": 1},
        "b b.png": {"coverage": 1},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "column named `image`"),
        ("image,colour\na.png,red\n", "at least one of the columns"),
        ("image,coverage,coverage\n", "two columns named coverage"),
        (CLEAN.replace("too_high", "high"), r"labels.csv, line 2: chin_position is 'high'"),
        (CLEAN.replace("incomplete", "2"), "line 3: coverage is '2'"),
        (CLEAN.replace("b b", "c"), "line 3: no such image"),
        (CLEAN.replace("b b", "a"), "line 3: this image is listed twice"),
        (CLEAN + "a.png,ok,ok,ok\n", "line 4: there are more cells"),
    ],
)
def test_a_bad_csv_names_its_line(csv_labels, text, message):
    with pytest.raises(InvalidLabels, match=message):
        csv_labels(text)


def test_another_encoding_says_how_to_save(csv_labels):
    with pytest.raises(InvalidLabels, match="CSV UTF-8"):
        csv_labels(CLEAN, "utf-16")


def test_yolo_boxes_and_outlines(folder):
    text = "\ufeff1 0.5 0.5 0.2 0.4\r\n\r\n0  0.1 0.1 0.3 0.1 0.2 0.4 \r\n"
    (folder / "labels" / "val" / "0.txt").write_bytes(text.encode())

    (image,) = read_yolo(folder, "val")

    assert image.names == ("impacted_tooth", "caries")
    assert bounds(image.outlines) == pytest.approx(
        np.array([[0.4, 0.3, 0.6, 0.7], [0.1, 0.1, 0.3, 0.4]])
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("7 0.5 0.5 0.1 0.1", "class 7 is not in"),
        ("1 500 400 80 90", "not in pixels"),
        ("1 0,5 0,5 0,1 0,1", "expected numbers"),
        ("1 0.5 0.5 0.1", "4 numbers or an outline"),
        ("1 0.5 0.5 0 0.1", "no area"),
        ("1 0.5 nan 0.1 0.1", "between 0 and 1"),
    ],
)
def test_a_bad_yolo_label_names_its_file_and_line(folder, line, message):
    (folder / "labels" / "val" / "0.txt").write_text(f"1 0.5 0.5 0.1 0.1\n{line}\n")

    with pytest.raises(InvalidLabels, match=rf"0\.txt, line 2: .*{message}"):
        read_yolo(folder, "val")


def test_coco(folder):
    def read(bbox):
        content = {
            "images": [{"id": 4, "file_name": "val\\0.png", "width": 800, "height": 400}],
            "categories": [{"id": 9, "name": "Impacted tooth"}],
            "annotations": [{"image_id": 4, "category_id": 9, "bbox": bbox}],
        }
        (folder / "coco.json").write_text(json.dumps(content), "utf-8-sig")
        return read_coco(folder / "coco.json")

    (image,) = read([80, 100, 160, 100])

    assert image.names == ("impacted_tooth",)
    assert bounds(image.outlines) == pytest.approx(np.array([[0.1, 0.25, 0.3, 0.5]]))
    for wrong in ([0.1, 0.25, 0.2, 0.25], [700, 100, 780, 200], [1, 2, 3]):
        with pytest.raises(InvalidLabels, match=r"coco\.json.*annotations\.0"):
            read(wrong)


def test_the_recipes_own_labels_keep_val_images_out_of_training():
    for _, row in read_rows(RECIPES / "quality.csv"):
        assert f"/{row['split']}/" in row["image"]
    assert all("/train/" in row["image"] for _, row in read_rows(RECIPES / "impacted.csv"))
