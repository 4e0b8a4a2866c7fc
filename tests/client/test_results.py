import io
import json
import os
from contextlib import closing

import numpy as np
from PIL import Image

from cuspid import Finding
from cuspid.batch import analyze_inputs
from cuspid.overlay import draw_overlay
from cuspid.results import ResultsFolder
from cuspid.walk import walk
from saving import FORMS


def run(client, paths, out, most=None, **settings):
    with closing(ResultsFolder(out)) as results:
        return list(analyze_inputs(client, list(walk(paths, out))[:most], results, **settings))


def answered(client):
    (model,) = client.triton.get_inference_statistics("panoramic").model_stats
    return model.inference_stats.success.count


def files(folder, content, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder / name for name in names]


def test_walking_skips_clutter_and_survives_a_loop(tmp_path):
    files(tmp_path, b"", "b.dcm", "a/z", "a/Thumbs.db", ".hidden/x", "._b.dcm", "out/b.png")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)

    assert [str(each.name) for each in walk([tmp_path], tmp_path / "out")] == ["a/z", "b.dcm"]


def test_inputs_with_one_name_never_overwrite_each_other(client, phantom_png, tmp_path):
    paths = files(tmp_path, phantom_png, "a/scan.png", "b/scan.png", "b/SCAN.dcm", "c/scan.png")

    run(client, paths[:3], tmp_path / "out")
    run(client, paths[3:], tmp_path / "out")

    saved = [json.loads(each.read_text()) for each in (tmp_path / "out").glob("*.json")]
    assert sorted(each["source"] for each in saved) == sorted(map(str, paths))
    assert len({each.name.lower() for each in (tmp_path / "out").glob("*.png")}) == 4


def test_an_overlay_never_replaces_its_input(client, phantom_png, tmp_path):
    (path,) = files(tmp_path, phantom_png, "scan.png")

    run(client, [path], tmp_path)

    assert path.read_bytes() == phantom_png
    assert len(list(tmp_path.glob("scan-*.png"))) == 1


def test_a_second_run_does_only_what_is_missing_or_changed(client, phantom_png, tmp_path):
    paths, out = files(tmp_path / "in", phantom_png, *"abcde"), tmp_path / "out"
    first = run(client, [tmp_path / "in"], out, most=3)
    os.utime(paths[0], (1, 1))
    (out / "b.json").write_text('{"schema_ver')
    before = answered(client)

    second = run(client, [tmp_path / "in"], out)

    assert second[:3] == first
    assert answered(client) - before == 4
    assert run(client, [paths[2]], out, min_score=1)[0].findings == []


def test_a_failure_replaces_an_earlier_result(client, phantom_png, tmp_path):
    (path,), out = files(tmp_path, phantom_png, "scan.png"), tmp_path / "out"
    run(client, [path], out)
    path.write_bytes(b"spoiled")

    run(client, [path], out)

    assert json.loads((out / "scan.json").read_text())["error"]["code"] == "unreadable_image"
    assert not (out / "scan.png").exists()


def test_the_overlay_agrees_with_the_boxes_of_a_rotated_jpeg(client, phantom):
    data = FORMS["JPEG with EXIF 6"](phantom)
    box = Finding(label="impacted_tooth", score=0.9, box=(300, 500, 420, 600))
    report = client.analyze(data).model_copy(update={"findings": [box]})

    overlay = np.asarray(Image.open(io.BytesIO(draw_overlay(data, report))))

    assert overlay.shape == (800, 1600, 3)
    assert tuple(overlay[550, 300]) == tuple(overlay[500, 360]) == (255, 176, 46)
    assert np.abs(overlay[150:220, 200:1400, 0].astype(int) - phantom[150:220, 200:1400]).mean() < 2
