"""The `cuspid` command, run as a user runs it."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "cuspid_cli"]


def cuspid(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]
