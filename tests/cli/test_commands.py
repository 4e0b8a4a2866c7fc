import json
import os
import subprocess
import sys

import pytest

from running import cuspid, json_lines


def test_help_loads_nothing_heavy():
    probe = "import sys, cuspid_cli.main; print(*{'numpy', 'pydantic', 'grpc'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == ""
    assert "not a certified medical device" in " ".join(cuspid("--help").stdout.split())


def test_the_demo_analyses_a_drawing_and_leaves_nothing_behind(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()

    done = cuspid("demo", "--out", tmp_path / "out", env={**os.environ, "TMPDIR": str(scratch)})

    report = json.loads((tmp_path / "out" / "synthetic-panoramic.json").read_text())
    assert "not a patient" in done.stdout
    assert "38 impacted or unerupted" in done.stdout
    assert {each["tooth"] for each in report["findings"]} == {38, 48}
    assert (tmp_path / "out" / "synthetic-panoramic.png").exists()
    assert not list(scratch.iterdir())


def test_a_bad_file_fails_alone(server, phantom_png, tmp_path):
    names = ["[red]a.PNG", "b.txt", os.fsdecode(b"c-\xfc"), "d-王.png"]
    for name, content in zip(names, (phantom_png, b"notes", phantom_png, b""), strict=True):
        (tmp_path / name).write_bytes(content)
    call = ("analyze", tmp_path, "absent.dcm", "--server", server.address, "--out", tmp_path)

    lines, table = json_lines(cuspid(*call, "--json", status=1)), cuspid(*call, status=1).stdout

    assert ["error" in each for each in lines] == [False, True, False, True, True]
    assert "[red]a.PNG" in table
    assert "2 analysed, 3 failed" in table


def test_a_study_with_no_model_says_so_before_looking_at_the_input():
    (line,) = json_lines(cuspid("analyze", "absent.dcm", "--study", "sinus", "--json", status=1))

    assert line["error"]["code"] == "model_missing"


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze"],
        ["analyze", "x", "--min-score", "2"],
        ["analyze", "x", "--min-score", "nan"],
        ["analyze", "x", "--study", "knee"],
        ["analyze", "x", "--server", "http://127.0.0.1:1"],
        ["bench", "--search"],
        ["tune", "."],
    ],
)
def test_a_wrong_call_exits_with_2(arguments):
    assert cuspid(*arguments, status=2).stdout == ""


def test_bench_prints_and_writes_its_figures(server, tmp_path):
    call = ("bench", "--server", server.address, "--seconds", 0.3, "--out", tmp_path)

    table = cuspid(*call, "--concurrency", 1, "--concurrency", 2, "--rate", 5).stdout

    runs = json.loads((tmp_path / "bench.json").read_text())["runs"]
    assert [(each["concurrency"], each["rate_per_s"]) for each in runs] == [
        (1, None),
        (2, None),
        (None, 5),
    ]
    assert all(each["failed"] == 0 and each["latency_ms"]["p99"] for each in runs)
    assert "transport" in table
    assert "<polyline" in (tmp_path / "bench.svg").read_text()
