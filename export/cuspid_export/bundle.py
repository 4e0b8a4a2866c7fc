"""For maintainers: rewrite the bundled model repository.

    python -m cuspid_export.bundle [TRAINED]

Networks in the folder TRAINED replace the bundled ones of the same name. Without it, only the
generated files are renewed.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from cuspid_ensemble.cards import CARD_FILE
from cuspid_ensemble.release import Manifest, bundled_repository
from cuspid_ensemble.study import PANORAMIC
from cuspid_export.repository import current_or_none, install


def bundle(destination: Path, trained: Path | None = None) -> None:
    before = current_or_none(bundled_repository(), PANORAMIC.name)
    networks = {name: before.folder(name) for name in before.cards} if before else {}
    for name in ("yolo", "rtdetr", "teeth", "quality"):
        if trained and (trained / name / CARD_FILE).exists():
            networks[name] = trained / name
    with tempfile.TemporaryDirectory() as scratch:
        manifest = before.manifest if before else Manifest(networks=())
        install(Path(scratch), PANORAMIC.name, networks, manifest)
        shutil.rmtree(destination, ignore_errors=True)
        shutil.copytree(scratch, destination)
    destination.chmod(0o755)


if __name__ == "__main__":
    bundle(bundled_repository(), *map(Path, sys.argv[1:]))
