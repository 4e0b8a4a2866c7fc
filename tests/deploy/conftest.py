import pytest

from cuspid_export.repository import with_settings
from running import Serving

# A real worker that, once a file tells it to, misbehaves until it is replaced.
FAULTY = """
import pathlib, time
_run, _order, _fault = TritonPythonModel.run, pathlib.Path({order!r}), None

def run(self, request):
    global _fault
    if _order.exists():
        _fault = _order.read_text()
        _order.unlink()
    while _fault == "hang" and not _order.exists():
        time.sleep(0.05)
    if _fault == "labour":
        _fault, end = None, time.monotonic() + 8
        while time.monotonic() < end:
            pass
    answer = _run(self, request)
    if _fault == "lie":
        return {{"REPORT": answer["REPORT"].replace('"tooth":38', '"tooth":37')}}
    return answer

TritonPythonModel.run = run
"""


@pytest.fixture(scope="session")
def faulty(bundled):
    """Installs the bundled networks in a repository, with a last step that takes orders."""

    def install(home):
        release = with_settings(bundled, home / "models")
        with (release.folder("report") / "model.py").open("a") as file:
            file.write(FAULTY.format(order=str(home / "order")))

        def order(fault):
            (home / "draft").write_text(fault)
            (home / "draft").replace(home / "order")

        return release, order

    return install


@pytest.fixture(scope="module")
def secured(faulty, certificates, tmp_path_factory):
    """A supervised server with mutual TLS."""
    release, order = faulty(home := tmp_path_factory.mktemp("secured"))
    with Serving(home, "--models", release.repository, "--tls", certificates["server"]) as running:
        running.order = order
        yield running
