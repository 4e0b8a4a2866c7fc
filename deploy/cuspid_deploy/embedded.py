"""A Triton server that belongs to this process."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cuspid_deploy import keeper
from cuspid_deploy.binary import find_binary
from cuspid_deploy.stage import INNER, Stage
from cuspid_ensemble.errors import InvalidModel, InvalidOptions, ServerUnavailable
from cuspid_ensemble.release import Release

if TYPE_CHECKING:
    from psutil import Process

    from cuspid import Client
    from cuspid.tls import Identity

HOST = "127.0.0.1"
LOAD_TIMEOUT_S = 600
DRAIN_S = 30
_SWITCH_S = 30
_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    # Image-sized buffers are reused, not returned to the kernel and faulted in for each request.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
}


class LoadFailed(ServerUnavailable):
    def __init__(self, said: str, studies: list[str]) -> None:
        super().__init__(f"Triton did not start. It said:\n{said}")
        self.studies = studies


class EmbeddedServer:
    """Triton polls its `stage` for changes, so its model-control API loads nothing, for anyone."""

    def __init__(
        self,
        releases: Sequence[Release] = (),
        port: int = 0,
        *,
        host: str = HOST,
        tls: Identity | None = None,
        metrics: bool = False,
    ) -> None:
        if not ip_address(host).is_loopback and not tls:
            raise InvalidOptions("Serving a network needs --tls. `cuspid certs` makes its folder.")
        self.releases = {release.study: release for release in releases}
        self.host, self.port, self.tls = host, port, tls
        self.metrics_port: int | None = 0 if metrics else None
        """Triton's own metrics, always on loopback."""
        self._launched = False

    @property
    def address(self) -> str:
        return f"{self._own_host}:{self.port}"

    @property
    def _own_host(self) -> str:
        return HOST if ip_address(self.host).is_unspecified else self.host

    def client(self, timeout_s: float = 30) -> Client:
        from cuspid import Client

        return Client(self.address, timeout_s=timeout_s, tls=self.tls)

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
        self.port = claim(self.host, self.port)
        if self.metrics_port is not None:
            self.metrics_port = claim(HOST, 0)
        folder = Path(tempfile.mkdtemp(prefix="cuspid-"))
        self.stage = Stage(folder / "models")
        try:
            engines = any(each.manifest.target == "tensorrt" for each in self.releases.values())
            binary = find_binary(folder, engines, not ip_address(self.host).is_loopback)
            for release in self.releases.values():
                self.stage.add(release)
                self.stage.switch_to(release)
        except BaseException:
            shutil.rmtree(folder)
            raise
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, folder, *binary.command, *self._flags()],
            env={**binary.environment, **_TUNING},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for our owner to handle.
        )
        self._launched = True

    def wait_until_ready(self) -> None:
        """Triton opens its port once every model has loaded and warmed up."""
        try:
            for _ in ticks(LOAD_TIMEOUT_S):
                if not self.running:
                    break
                with socket.socket() as probe:
                    if probe.connect_ex((self._own_host, self.port)) == 0:
                        return
            failed = [study for study, each in self.releases.items() if self._failures(each)]
            raise LoadFailed(self.last_words(), failed)
        except BaseException:
            self.stop()
            raise

    @property
    def running(self) -> bool:
        return self._keeper.poll() is None

    def last_words(self) -> str:
        return "".join(self._said().splitlines(keepends=True)[-20:])

    def load(self, release: Release, client: Client) -> None:
        """Beside what is served, and not yet under the study's name."""
        failures, names = self._failures(release), self.stage.add(release)
        for _ in ticks(LOAD_TIMEOUT_S, 0.2):
            if self._failures(release) > failures:
                break
            if all(client.triton.is_model_ready(n, client_timeout=_SWITCH_S) for n in names):
                return
        raise InvalidModel(f"Triton could not load it. It said:\n{self.last_words()}")

    def switch_to(self, release: Release, client: Client) -> None:
        self.releases[release.study] = release
        self.stage.switch_to(release)
        for _ in ticks(_SWITCH_S, 0.2):
            if client.triton.is_model_ready(release.study, client_timeout=_SWITCH_S):
                said = client.triton.get_model_config(release.study, client_timeout=_SWITCH_S)
                if said.config.ensemble_scheduling.step[0].model_name == release.model_name(INNER):
                    break

    def unload(self, names: str = "") -> None:
        """The models whose names start so, once the requests that are under way have finished."""
        workers = self.workers(names)
        self.stage.remove(names)
        for _ in ticks(DRAIN_S, 0.1):
            if not any(each.is_running() for each in workers):
                break

    def workers(self, names: str) -> list[Process]:
        """The processes of the models whose names start so."""
        import psutil

        found, mark = [], f"{self.stage.folder}/{names}"
        with contextlib.suppress(psutil.Error):
            for each in psutil.Process(self.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if any(word.startswith(mark) for word in each.cmdline()):
                        found.append(each)
        return found

    def stop(self, *, drain: bool = False) -> None:
        """End the server; with `drain`, after the requests in flight have been answered."""
        if self._launched:
            self._launched = False
            try:
                if drain:  # Triton's own shutdown fails an ensemble between its steps.
                    self.unload()
            finally:
                self._keeper.communicate()
                self._log.close()

    def _said(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), size, 0).decode(errors="replace")

    def _failures(self, release: Release) -> int:
        return self._said().count(f"failed to load '{release.model_name('')}")

    def _flags(self) -> list[str]:
        # No valid gRPC header holds a line break, so this key opens nothing even when read.
        locked = f"shared-memory,model-repository,trace,logging:key={secrets.token_hex()}\n"
        return [
            f"--model-repository={self.stage.folder}",
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--disable-auto-complete-config",
            "--model-load-thread-count=8",
            f"--grpc-address={self.host}",
            f"--grpc-port={self.port}",
            f"--grpc-restricted-protocol={locked}",
            "--grpc-http2-max-ping-strikes=0",  # Clients with several servers ping them.
            *(_tls_flags(self.tls) if self.tls else ()),
            "--allow-http=false",
            f"--allow-metrics={'true' if self.metrics_port else 'false'}",
            f"--metrics-address={HOST}",
            f"--metrics-port={self.metrics_port or 0}",
            "--log-info=false",
            f"--backend-config=python,shm-region-prefix-name={self.stage.folder.parent.name}_",
            f"--backend-config=python,stub-timeout-seconds={LOAD_TIMEOUT_S}",
        ]


def _tls_flags(tls: Identity) -> list[str]:
    return [
        "--grpc-use-ssl=true",
        "--grpc-use-ssl-mutual=true",
        f"--grpc-root-cert={tls.authority}",
        f"--grpc-server-cert={tls.certificate}",
        f"--grpc-server-key={tls.key}",
        # Clients then show their certificates again, and reach replicas that were added.
        "--grpc-max-connection-age=300000",
    ]


def ticks(limit_s: float, every_s: float = 0.02) -> Iterator[None]:
    """Yields at a steady pace until the time is up."""
    end = time.monotonic() + limit_s
    while time.monotonic() < end:
        yield
        time.sleep(every_s)


def claim(host: str, port: int) -> int:
    """The port if it is free, or for 0 any that is."""
    try:
        with socket.create_server((host, port)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        raise ServerUnavailable(f"Port {port} is taken or not allowed. Choose another.") from None
