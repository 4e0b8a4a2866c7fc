import cv2
import numpy as np
import pytest

from cuspid_ensemble.detections import box_iou
from cuspid_ensemble.errors import InvalidLabels, InvalidOptions
from cuspid_training.box_labels import bounds, read_yolo
from cuspid_training.detection_sets import read_implants, training_images, val_images
from cuspid_training.recipe import RECIPES, DataSet, Recipe
from cuspid_training.teacher import Teacher
from labelling import yolo_folder


@pytest.fixture(scope="module")
def teacher(bundled):
    return Teacher(bundled.folder("teeth"))


def test_the_teachers_teeth_are_those_that_people_outlined(teacher, data):
    labelled = read_yolo(data / "teeth", "val")[0]
    image = cv2.imread(str(labelled.path), 0)

    teeth = teacher.teeth(image)

    found = np.array([teeth[int(name)].xyxy for name in labelled.names])
    overlaps = box_iou(found, bounds(labelled.outlines) * np.tile(image.shape[::-1], 2))
    assert np.percentile(overlaps.diagonal(), 10) > 0.7
    assert teeth[11].crown[1] > teeth[11].root[1]
    assert teeth[31].crown[1] < teeth[31].root[1]


def test_an_empty_picture_has_no_teeth(teacher):
    assert teacher.teeth(np.zeros((200, 400), np.uint8)) == {}


def test_a_taught_set_gives_an_implant_no_number_and_is_never_scored(bundled, tmp_path):
    yolo_folder(tmp_path)
    (tmp_path / "implants.csv").write_text("image,implants\nimages/train/1.png,2\n")
    taught = DataSet(folder=".", credit="", taught=True, implants=str(tmp_path / "implants.csv"))
    recipe = Recipe.find("teeth")

    whole, with_implant, *_ = training_images(taught, recipe, tmp_path, bundled.folder("teeth"))

    assert set(whole.names) - set(with_implant.names) == {"38"}
    assert len(whole.axes) == len(whole.names) > 24
    assert val_images(taught, recipe, tmp_path) == []
    with pytest.raises(InvalidOptions, match="starts_from"):
        training_images(taught, recipe, tmp_path, None)


def test_a_taught_set_needs_images_and_no_labels(bundled, phantom_png, tmp_path):
    taught, recipe = DataSet(folder=".", credit="", taught=True), Recipe.find("teeth")
    with pytest.raises(InvalidLabels, match="no images"):
        training_images(taught, recipe, tmp_path, bundled.folder("teeth"))
    (tmp_path / "images" / "train").mkdir(parents=True)
    (tmp_path / "images" / "train" / "a.png").write_bytes(phantom_png)

    (image,) = training_images(taught, recipe, tmp_path, bundled.folder("teeth"))

    assert {"11", "38", "48"} <= set(image.names)


def test_every_listed_implant_is_a_box_of_that_class(data):
    images = read_yolo(data / "findings-oval", "all")

    implants = read_implants(RECIPES / "implants.csv", data, images)

    assert len(implants) == len((RECIPES / "implants.csv").read_text().splitlines()) - 1
    for each in (each for each in images if each.path in implants):
        boxed = bounds(each.only(("implant",)).outlines)
        assert box_iou(implants[each.path], boxed).max(axis=1) == pytest.approx(1)
