import hashlib
import shutil

import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.release import Release, Serving
from cuspid_export.bundle import bundle
from cuspid_export.repository import roll_back, with_settings


def contents(folder):
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_the_committed_repository_is_what_would_be_generated(bundled, tmp_path):
    bundle(tmp_path / "generated")

    assert contents(tmp_path / "generated") == contents(bundled.repository)


def test_bundled_weights_match_their_cards_and_stay_small(bundled):
    files = {name: bundled.folder(name) / "model.onnx" for name in bundled.cards}

    assert sum(each.stat().st_size for each in files.values()) < 32e6
    for name, card in bundled.cards.items():
        assert hashlib.sha256(files[name].read_bytes()).hexdigest() == card.sha256
        assert card.training_data


def test_the_networks_wait_for_nothing_but_preprocessing(bundled):
    text = (bundled.repository / "panoramic" / "config.pbtxt").read_text()
    first, *networks, _ = text_format.Parse(text, ModelConfig()).ensemble_scheduling.step

    assert len(networks) == 4
    assert all(set(n.input_map.values()) <= set(first.output_map.values()) for n in networks)


def test_only_the_previous_release_is_kept(bundled, tmp_path):
    for threads in (1, 2, 3):
        with_settings(bundled, tmp_path, serving=Serving(threads=threads))

    assert roll_back(tmp_path, "panoramic").manifest.serving.threads == 2
    assert Release.current(tmp_path, "panoramic").number == 2
    assert not list(tmp_path.glob("panoramic_1_*"))
    with pytest.raises(InvalidModel, match="no earlier release"):
        roll_back(tmp_path, "panoramic")


def test_a_failure_half_way_changes_nothing(bundled, tmp_path, monkeypatch):
    with_settings(bundled, tmp_path)
    before, copy, room = contents(tmp_path), shutil.copyfile, iter(range(5))

    def copy_until_full(source, destination):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")
        copy(source, destination)

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(OSError, match="No space"):
        with_settings(bundled, tmp_path)

    assert contents(tmp_path) == before


def test_someone_elses_model_of_the_same_name_is_left_alone(bundled, tmp_path):
    (tmp_path / "panoramic").mkdir()
    (tmp_path / "panoramic" / "config.pbtxt").write_text('backend: "onnxruntime"')
    before = contents(tmp_path)

    with pytest.raises(InvalidModel, match="another folder"):
        with_settings(bundled, tmp_path)

    assert contents(tmp_path) == before
