"""The programs around a station, all real and all on loopback."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import pytest

from running import COMMAND


def program(name):
    # pynetdicom puts scripts with DCMTK's names beside the interpreter.
    found = shutil.which(name, path=os.pathsep.join(["/usr/bin", "/usr/sbin", "/usr/local/bin"]))
    return found or pytest.skip(f"{name} is not installed")


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")


def until(condition, limit_s=60):
    end = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Station:
    """`cuspid station`, set by a TOML file in `home`."""

    def __init__(self, home, **settings):
        self.home, self.log = home, home / "log"
        self.state, self.watch, self.out = home / "state", home / "watch", home / "out"
        self.watch.mkdir(parents=True, exist_ok=True)
        self.dicom_port, self.process = free_port(), None
        self.settings = {
            "state": "state",
            "watch": "watch",
            "out": "out",
            "reserve_mb": 1,
            "dicom_port": self.dicom_port,
            "http_port": free_port(),
            **settings,
        }

    def start(self, verify=False, **changes):
        self.settings |= changes
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in self.settings.items())
        (self.home / "station.toml").write_text("".join(lines))
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "station", "--config", self.home / "station.toml"],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as said:
            self.link = next((line.split()[1] for line in said if line.startswith("Page:")), None)
        assert self.link, self.log.read_text()
        parts = urlsplit(self.link)
        self.url, self.token = f"{parts.scheme}://{parts.netloc}", parts.query.split("=")[1]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, verify=verify, trust_env=False, timeout=30
        )
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def store(self, data, *options):
        """Send as the X-ray unit would, and say whether it was acknowledged."""
        (file := self.home / "sent.dcm").write_bytes(data)
        sent = run(program("storescu"), "-v", "-R", *options, "127.0.0.1", self.dicom_port, file)
        return "Store Response (Success)" in sent.stdout + sent.stderr

    def upload(self, data, **query):
        return self.http.post("/api/images", content=data, params=query)

    def board(self):
        return self.http.get("/api/board").json()

    def detail(self, identifier):
        return self.http.get(f"/api/exposures/{identifier}").json()["exposure"]

    def settled(self, count, limit_s=60):
        """Today's list, once it is this long and nothing is left to do."""

        def done():
            board = self.board()
            idle = not board["backlog"].keys() - {"set_aside"}
            return len(board["today"]) >= count and idle and board

        today = until(done, limit_s)["today"]
        assert len(today) == count
        return today

    def results(self):
        return [json.loads(path.read_bytes()) for path in sorted(self.out.rglob("*.json"))]


class Orthanc:
    def __init__(self, home):
        home.mkdir()
        self._config, port, http_port = home / "orthanc.json", free_port(), free_port()
        self.address = f"ORTHANC@127.0.0.1:{port}"
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{http_port}", trust_env=False)
        settings = {"DicomPort": port, "HttpPort": http_port, "SyncStorageArea": False}
        settings |= {"StorageDirectory": str(home), "IndexDirectory": str(home)}
        # Orthanc cannot be told which address to bind, so it is told whom to serve.
        settings |= {"RemoteAccessAllowed": False, "DicomCheckModalityHost": True}
        settings |= {"DicomAlwaysAllowStore": False, "DicomAlwaysAllowEcho": False}
        settings |= {"DicomModalities": {"station": ["CUSPID", "127.0.0.1", 11112]}}
        self._config.write_text(json.dumps(settings))
        self.process = None

    def start(self):
        self.process = subprocess.Popen(
            [program("Orthanc"), self._config],
            stderr=subprocess.DEVNULL,
            env={**os.environ, "TCP_NODELAY": "1"},
        )
        until(self._answers)
        return self

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/system").is_success

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def instances(self):
        return self.http.get("/instances").json()
