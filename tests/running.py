"""The `cuspid` command, run as a user runs it."""

import json
import os
import re
import shutil
import subprocess
import sys

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from cuspid_deploy.embedded import ticks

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


def eventually(condition):
    assert any(condition() for _ in ticks(90, 0.1))


def tool(name, *arguments, **options):
    """What another maker's program prints. It must succeed."""
    command = [shutil.which(name) or pytest.skip(f"{name} is not installed"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def samples(text):
    """Prometheus metrics, by name and label values."""
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


class Serving:
    """`cuspid serve`, on free ports."""

    def __init__(self, home, *options, before=(), **environment):
        self.log = home / "serve.log"
        with self.log.open("w") as log:
            command = [*before, *COMMAND, "serve", "--port=0", "--metrics-port=0", *options]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | environment
            )

    def __enter__(self):
        try:
            eventually(lambda: "Ready" in self.log.read_text() or self.process.poll() is not None)
            said = self.log.read_text()
            assert "Ready" in said, said
        except BaseException:
            self.process.kill()
            raise
        self.address = re.search(r"Ready at (\S+)", said)[1]
        self._url = re.search(r"Metrics at (\S+)/metrics", said)[1]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        return httpx.get(self._url + path, trust_env=False)

    def metrics(self):
        return samples(self.get("/metrics").text)

    def child(self, word):
        family = psutil.Process(self.process.pid).children(recursive=True)
        return next(each for each in reversed(family) if word in " ".join(each.cmdline()))
