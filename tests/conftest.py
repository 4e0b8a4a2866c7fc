import os
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import settings

from cuspid import Client
from cuspid_deploy.authority import Authority
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_ensemble.offline import silence_telemetry
from cuspid_ensemble.release import Release, bundled_repository
from cuspid_ensemble.study import PANORAMIC
from saving import png

pytest_plugins = ["trained"]
silence_telemetry()
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to the same process."""
    for item in items:
        group = "trained" if "trained" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The real radiographs."""
    if not (folder := os.environ.get("CUSPID_DATA")):
        pytest.skip("CUSPID_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def bundled():
    return Release.current(bundled_repository(), "panoramic")


@pytest.fixture(scope="session")
def server(bundled, private_cache):
    with EmbeddedServer([bundled]) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """Each machine's folder."""
    ours, theirs = (Authority(tmp_path_factory.mktemp("certs")) for _ in range(2))
    year = timedelta(365)
    foreign = theirs.for_workstation("foreign", year)
    foreign.authority.write_bytes(ours.own.authority.read_bytes())  # It trusts us; we must not.
    made = (
        ours.for_server(["server"], year),
        ours.for_workstation("workstation", year),
        ours.for_workstation("expiring", timedelta(10)),
        ours.for_workstation("expired", timedelta(hours=-1)),
        foreign,
    )
    return {each.folder.name: each.folder for each in made}


@pytest.fixture(scope="session")
def phantom():
    return PANORAMIC.phantom()


@pytest.fixture(scope="session")
def phantom_png(phantom):
    return png(phantom)
