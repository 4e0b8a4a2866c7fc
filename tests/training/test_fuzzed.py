"""What benchmarks/fuzz.py found."""

import json

import pytest

from cuspid_ensemble.errors import InvalidLabels
from cuspid_training.box_labels import read_yolo
from cuspid_training.class_labels import read_classes
from cuspid_training.coco_labels import read_coco

TOO_LONG = "a" * 5000


def coco(name="labels", width=800, bbox=(10, 20, 30, 40)):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": name, "width": width, "height": 400}],
            "categories": [{"id": 1, "name": "impacted"}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": bbox}],
        }
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (coco(name=TOO_LONG), "no such file"),
        (coco(width=10**400), "width"),
        (coco(bbox=(-9999, 20, 30, 40)), "bbox must be"),
    ],
    ids=["a name too long", "a width too large", "a box off the image"],
)
def test_coco(tmp_path, text, words):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(InvalidLabels, match=words):
        read_coco(tmp_path / "labels")


@pytest.mark.parametrize("text", ["[" * 5000, f"names: [a]\nval: {TOO_LONG}"], ids=["deep", "long"])
def test_yolo(tmp_path, text):
    (tmp_path / "data.yaml").write_text(text)
    with pytest.raises(InvalidLabels, match=r"data\.yaml"):
        read_yolo(tmp_path, "val")


def test_csv(tmp_path):
    (tmp_path / "labels").write_text(f"image,coverage\n{TOO_LONG},ok")
    with pytest.raises(InvalidLabels, match="line 2: no such image"):
        read_classes(tmp_path / "labels", tmp_path, {"coverage": ("ok", "incomplete")})
