"""A folder imports only from those below it, and the light ones import no torch."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "training", "deploy", "export", "station", "", "ensemble"]
PACKAGES = [f"cuspid_{each}".rstrip("_") for each in LAYERS]


def imported_by(package):
    (folder,) = (each.parent for each in ROOT.glob(f"*/{package}/__init__.py"))
    nodes = (n for file in folder.rglob("*.py") for n in ast.walk(ast.parse(file.read_text())))
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add(node.module)
    return {name.split(".")[0] for name in names}


@pytest.mark.parametrize("place", range(len(PACKAGES)))
def test_imports_run_one_way(place):
    names = imported_by(PACKAGES[place])

    assert not names & set(PACKAGES[:place])
    assert "ultralytics" not in names or LAYERS[place] in ("training", "export")
