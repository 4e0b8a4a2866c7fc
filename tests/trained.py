"""The three studies that ship no weights, each trained briefly on phantoms and served."""

import pytest

from cuspid import Client
from cuspid_deploy.embedded import EmbeddedServer
from cuspid_deploy.prepare import releases_in
from cuspid_export.export import Order, export
from cuspid_training.phantoms import write_phantoms
from cuspid_training.recipe import Recipe

SMALL = {
    "intraoral": "architecture=test_efficientnet width=128 height=96 learning_rate=0.004 steps=200",
    "periapical": "narrowing=8 batch=8 steps=70",
    "sinus": "channels=24 learning_rate=0.004 steps=150",
}


def small(study, **changes):
    settings = dict(each.split("=") for each in SMALL[study].split())
    return Recipe.find(study).changed({"batch": "16", **settings, **changes})


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A labelled folder for each study, with a test split that nothing is trained or tuned on."""
    folder = tmp_path_factory.mktemp("drawn")
    for study in SMALL:
        write_phantoms(study, folder / study, 210)
    return folder


@pytest.fixture(scope="session")
def trained(drawn, tmp_path_factory):
    """Holds each network's folder and checkpoint, and `models`."""
    from cuspid_training.train import train_network

    out = tmp_path_factory.mktemp("trained")
    for study in SMALL:
        recipe = small(study).adapted(drawn / study, None, None, None)
        train_network(recipe, drawn / study, out)
        export(Order(study, "cpu", None, {recipe.network: out / recipe.network}), out / "models")
    return out


@pytest.fixture(scope="session")
def all_studies(trained, private_cache):
    with EmbeddedServer(releases_in(trained / "models")) as running:
        yield running


@pytest.fixture(scope="session")
def studies(all_studies):
    with Client(all_studies.address) as connected:
        yield connected
