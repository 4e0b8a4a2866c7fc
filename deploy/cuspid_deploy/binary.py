"""The `tritonserver` program, and the environment that it needs."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from cuspid_ensemble.errors import ServerUnavailable


@dataclass(frozen=True)
class Binary:
    command: list[str]
    environment: dict[str, str]


def find_binary(run_folder: Path, engines: bool, network: bool) -> Binary:
    """The server of NVIDIA's container where we run in it, and otherwise the wheel's."""
    wanted = engines or network or "NVIDIA_TRITON_SERVER_VERSION" in os.environ
    if wanted and (program := shutil.which("tritonserver")):
        return Binary([program], _environment())
    if engines:
        raise ServerUnavailable(
            "TensorRT engines are served by NVIDIA's Triton container, and there is no "
            "tritonserver on the path. Run this there, or export with --target cuda or cpu."
        )
    if network:
        raise ServerUnavailable(
            "The embedded Triton has published flaws, so it serves only its own machine. To serve "
            "a network, use the container: see docs/deployment.md."
        )
    return _wheel_binary(run_folder)


def _wheel_binary(run_folder: Path) -> Binary:
    """The server inside NVIDIA's `nvidia-pytriton` wheel. Its only backend is Python."""
    wheel = find_spec("pytriton")
    if wheel is None or wheel.origin is None:
        raise ServerUnavailable(
            "The embedded server needs the [server] extra, on Linux with Python 3.11 or 3.12. "
            "Install it, or name a running server with --server."
        )
    if not version("numpy").startswith("1."):
        raise ServerUnavailable(
            "The embedded server returns empty results with NumPy 2. Run: pip install 'numpy<2'"
        )
    package = Path(wheel.origin).parent
    home, backend = package / "tritonserver", run_folder / "backends" / "python"
    shutil.copytree(home / "backends" / "python", backend)
    stubs = home / "python_backend_stubs" / sysconfig.get_python_version()
    shutil.copy(stubs / "triton_python_backend_stub", backend)

    libraries = [package.parent / "nvidia_pytriton.libs", sysconfig.get_config_var("LIBDIR")]
    environment = {**_environment(), "LD_LIBRARY_PATH": _before("LD_LIBRARY_PATH", *libraries)}
    command = [str(home / "bin" / "tritonserver"), f"--backend-directory={backend.parent}"]
    return Binary(command, environment)


def _environment() -> dict[str, str]:
    """Triton's workers take their packages from the first python3 on the path."""
    return {**os.environ, "PATH": _before("PATH", Path(sys.executable).parent)}


def _before(variable: str, *folders: object) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))
