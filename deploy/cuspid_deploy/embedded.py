"""A Triton server that belongs to this process, on loopback only."""

from __future__ import annotations

import contextlib
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from cuspid_deploy import keeper
from cuspid_deploy.binary import installed_binary, wheel_binary
from cuspid_deploy.stage import Stage
from cuspid_ensemble.errors import ServerUnavailable
from cuspid_ensemble.release import Release

HOST = "127.0.0.1"
LOAD_TIMEOUT_S = 600
_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    # Image-sized buffers are reused, not returned to the kernel and faulted in for each request.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}


class EmbeddedServer:
    """Triton polls its `stage` for changes, so its model-control API loads nothing, for anyone."""

    def __init__(self, releases: Sequence[Release], port: int = 0) -> None:
        self.releases = {release.study: release for release in releases}
        self._port = port

    @property
    def address(self) -> str:
        return f"{HOST}:{self._port}"

    @property
    def pid(self) -> int:
        """Of the process whose descendants are Triton and its workers."""
        return self._keeper.pid

    def __enter__(self) -> Self:
        self.launch()
        self.wait_until_ready()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def launch(self) -> None:
        self._port = _claim(self._port)
        folder = Path(tempfile.mkdtemp(prefix="cuspid-"))
        self.stage = Stage(folder / "models")
        try:
            engines = any(each.manifest.target == "tensorrt" for each in self.releases.values())
            binary = installed_binary() if engines else wheel_binary(folder)
            for release in self.releases.values():
                self.stage.add(release)
                self.stage.switch_to(release)
        except BaseException:
            shutil.rmtree(folder)
            raise
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, folder, *binary.command, *self._flags()],
            env={**binary.environment, **_TUNING},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for our owner to handle.
        )

    def wait_until_ready(self) -> None:
        """Triton opens its port once every model has loaded and warmed up."""
        try:
            for _ in ticks(LOAD_TIMEOUT_S):
                if not self.running:
                    break
                with socket.socket() as probe:
                    if probe.connect_ex((HOST, self._port)) == 0:
                        return
            raise ServerUnavailable(f"Triton did not start. It said:\n{self.last_words()}")
        except BaseException:
            self.stop()
            raise

    @property
    def running(self) -> bool:
        return self._keeper.poll() is None

    def last_words(self) -> str:
        self._log.seek(0)
        return "".join(self._log.readlines()[-20:])

    def stop(self, *, drain: bool = False) -> None:
        """End the server; with `drain`, after the requests in flight have been answered."""
        if not self._log.closed:
            with contextlib.suppress(BrokenPipeError):
                self._keeper.communicate(b"drain" if drain else None)
            self._keeper.wait()
            self._log.close()

    def _flags(self) -> list[str]:
        # No valid gRPC header holds a line break, so this key opens nothing even when read.
        locked = f"shared-memory,model-repository,trace,logging:key={secrets.token_hex()}\n"
        return [
            f"--model-repository={self.stage.folder}",
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--disable-auto-complete-config",
            "--model-load-thread-count=8",
            f"--exit-timeout-secs={keeper.DRAIN_S}",
            f"--grpc-address={HOST}",
            f"--grpc-port={self._port}",
            f"--grpc-restricted-protocol={locked}",
            "--allow-http=false",
            "--allow-metrics=false",
            "--log-info=false",
            f"--backend-config=python,shm-region-prefix-name={self.stage.folder.parent.name}_",
            f"--backend-config=python,stub-timeout-seconds={LOAD_TIMEOUT_S}",
        ]


def ticks(limit_s: float, every_s: float = 0.02) -> Iterator[None]:
    """Yields at a steady pace until the time is up."""
    end = time.monotonic() + limit_s
    while time.monotonic() < end:
        yield
        time.sleep(every_s)


def _claim(port: int) -> int:
    """The port if it is free, or for 0 any that is."""
    try:
        with socket.create_server((HOST, port)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        raise ServerUnavailable(f"Port {port} is taken or not allowed. Choose another.") from None
