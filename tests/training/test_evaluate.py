import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuspid_ensemble.detections import Detections
from cuspid_ensemble.release import Fusion, Release
from cuspid_training.box_metrics import Scene, average_precision
from cuspid_training.evaluation.evaluate import evaluate
from cuspid_training.evaluation.figures import box_figures, check_figures
from cuspid_training.evaluation.sets import Sets
from cuspid_training.evaluation.tune import Case, Tuner
from cuspid_training.recipe import RECIPES
from labelling import yolo_folder
from running import cuspid


def at(*places_and_scores):
    places, scores = np.array(places_and_scores, float).reshape(-1, 2).T
    xyxy = places[:, None] * [100, 0, 100, 0] + [0, 0, 50, 50]
    return Detections(xyxy, scores, np.array(["tooth"] * len(scores), str))


def test_box_figures_by_hand():
    scenes = [
        Scene(at((0, 1), (1, 1)), at((0, 0.9), (5, 0.8), (0, 0.7), (1, 0.6))),
        Scene(at(), at()),
    ]

    figures = box_figures(scenes, scenes)

    assert figures["ap50"].value == pytest.approx(0.75, abs=0.005)
    assert [figures[n].value for n in ("precision", "recall", "f1")] == [0.5, 1, 0.6667]


def test_nothing_found_scores_zero_and_nothing_labelled_has_no_score():
    assert average_precision([Scene(at((0, 1)), at())]) == 0
    assert box_figures([Scene(at(), at((0, 1)))], None)["ap50"].value is None


def test_check_figures_by_hand():
    truth, scores = np.array([1, 1, 1, 0, 0, 0, 0]) > 0, np.array([9, 8, 2, 7, 1, 1, 1]) / 10

    figures = check_figures(truth, scores, np.array([1, 1, 0, 1, 0, 0, np.nan]))

    assert figures["auc"].value == pytest.approx(11 / 12, abs=1e-4)
    assert {figures[n].value for n in ("sensitivity", "specificity", "ppv", "npv")} == {0.6667}
    assert (figures["ppv"].low, figures["ppv"].high) == (0.2077, 0.9385)


@given(st.lists(st.integers(0, 5), unique=True), st.lists(st.integers(0, 5)))
def test_every_box_is_counted_once(truth, found):
    scene = Scene(at(*((n, 1) for n in truth)), at(*((n, 0.5) for n in found)))

    right = len(set(truth) & set(found))
    assert scene.counts(0) == (right, len(found) - right, len(truth) - right)


def test_the_command_writes_json_and_one_page(server, tmp_path):
    folder = yolo_folder(tmp_path / "set", 0, 3)
    (folder / "images" / "val" / "2.png").rename(folder / "images" / "val" / "<i>.png")
    (folder / "images" / "val" / "1.png").write_bytes(b"spoiled")
    (folder / "labels.csv").write_text(
        "image,coverage\nimages/val/0.png,ok\nimages/val/<i>.png,1\n"
    )

    cuspid("evaluate", folder, folder / "labels.csv", "--server", server.address, "--out", tmp_path)

    result = json.loads((tmp_path / "evaluation.json").read_text())
    page = (tmp_path / "evaluation.html").read_text()
    assert list(result["sections"]) == ["findings", "rtdetr", "yolo", "coverage"]
    figures = result["sections"]["findings"]["figures"]
    assert (figures["precision"]["value"], figures["recall"]["value"]) == (0.5, 0.5)
    assert [each["error"]["code"] for each in result["failed"]] == ["unreadable_image"]
    assert "&lt;i&gt;.png: 2 false" in page
    assert "data:image/jpeg" in page
    assert "http" not in page.replace("http-equiv", "")


def test_the_bundled_models_hold_their_val_figures(client, data):
    sets = [data / "findings-oval", data / "findings-film", data / "teeth", RECIPES / "quality.csv"]

    sections = evaluate(client, Sets.read(sets, "val", data)).sections

    assert sections["findings"].figures["ap50"].value >= 0.8
    assert sections["teeth"].figures["f1_where_judged"].value >= 0.96
    for check in ("coverage", "chin_position", "tongue_position"):
        assert sections[check].figures["auc"].value >= 0.88


@pytest.mark.parametrize("noisy", [True, False])
def test_tuning_changes_the_settings_only_for_a_real_gain(noisy):
    rng = np.random.default_rng(0)

    def case():
        first, second = rng.uniform(0.5, 0.7, 2)
        seen = {"yolo": at((0, first)), "rtdetr": at((3 if noisy else 0, second))}
        return Case(at((0, 1)), seen, (1000, 100), ("tooth",))

    tuner = Tuner(dict.fromkeys(("yolo", "rtdetr"), ("tooth",)), Fusion())
    result = tuner.tune([case() for _ in range(18)], trials=12)

    assert (result.ap50_held_out > result.ap50_before + 0.1) == noisy
    if noisy:
        assert result.settings.weights["yolo"] > result.settings.weights["rtdetr"]
    else:
        assert result.settings == Fusion()


def test_the_tune_command_installs_a_release(tmp_path):
    done = cuspid("tune", yolo_folder(tmp_path / "set", 0, 6), "--out", tmp_path / "models")

    assert "held-out folds" in done.stdout
    assert Release.current(tmp_path / "models", "panoramic").manifest.fusion.threshold > 0
