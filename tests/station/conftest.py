import pytest

from station.peers import Orthanc, Station


@pytest.fixture
def station(tmp_path, server):
    """Not yet started. Whatever the test does, the log must name no patient."""
    made = Station(tmp_path, server=server.address)
    yield made
    made.kill()
    said = made.log.read_text() if made.log.exists() else ""
    for private in ("Example", "ID-4711", "1.2.826.", "Traceback", getattr(made, "token", "token")):
        assert private not in said


@pytest.fixture
def orthanc(tmp_path):
    made = Orthanc(tmp_path / "orthanc")
    yield made
    made.stop()
