"""Working out what kind of thing a path holds, and which network it is meant for."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from cuspid_ensemble.cards import CARD_FILE, ONNX_FILE, Card
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.extras import needs_extra
from cuspid_ensemble.panoramic.checks import ADVICE, DETECTORS
from cuspid_ensemble.runtimes import Network
from cuspid_ensemble.study import RESTORE, STUDIES


def bring_in(name: str, path: Path, folder: Path, shapes: Sequence[float]) -> Network | None:
    """Put `model.onnx` and `card.json` in `folder`. Returns the checkpoint, if it was one."""
    if not path.exists():
        raise InvalidModel(f"{path} does not exist.")
    if files := carded(path):
        _copy_checked(*files, folder)
        return None
    with needs_extra("export", "Reading checkpoints"):
        if name in ADVICE:
            from cuspid_export.sources.vit import load_vit

            source = load_vit(path, name)
        elif name == RESTORE:
            from cuspid_export.sources.restorer import load_restorer

            source = load_restorer(path)
        elif name in DETECTORS and path.is_dir():
            from cuspid_export.sources.hugging_face import load_rtdetr

            source = load_rtdetr(path)
        elif name in DETECTORS:
            from cuspid_export.sources.ultralytics_file import load_ultralytics

            source = load_ultralytics(path, shapes)
        else:
            raise InvalidModel(
                f"{path}: {name} takes the folder that `cuspid train` writes, or an ONNX file "
                "with a card."
            )
        source.write(folder)
    return source


def carded(path: Path) -> tuple[Path, Path] | None:
    """The ONNX file and card, for a folder that holds both or the path of an ONNX file."""
    if (path / ONNX_FILE).is_file() and not (path / "config.json").exists():
        return path / ONNX_FILE, path / CARD_FILE
    if path.suffix.lower() != ".onnx":
        return None
    own = path.with_suffix(".json")
    return path, own if own.exists() else path.with_name(CARD_FILE)


def quality_sources(given: Iterable[str]) -> dict[str, Path]:
    """Each is our shared trunk, `CHECK=PATH`, a path that names its check, or a folder of those."""
    pairs: list[tuple[str, Path]] = []
    for text in given:
        check, _, rest = text.partition("=")
        path = Path(text)
        if check in ADVICE and rest:
            pairs.append((check, Path(rest)))
        elif files := carded(path):
            heads = [each.name for each in getattr(_card_of(*files).output, "heads", ())]
            pairs.append((heads[0] if len(heads) == 1 and heads[0] in ADVICE else "quality", path))
        elif path.is_dir() and not (path / "config.json").exists():
            inside = [each for each in sorted(path.iterdir()) if _checks_in(each)] or [path]
            pairs += [(_check_named_by(each), each) for each in inside]
        else:
            pairs.append((_check_named_by(path), path))
    sources = dict(pairs)
    for check, path in pairs:
        if sources[check] != path:
            raise InvalidModel(f"Both {path} and {sources[check]} are for {check}. Give one.")
    return sources


def named_sources(given: Iterable[str], study: str) -> dict[str, Path]:
    """Each is `NAME=PATH`, a folder named for its network, or else the study's first network."""
    names, sources = list(STUDIES[study].networks), {}
    for text in given:
        name, _, path = text.partition("=")
        if name not in names or not path:
            name, path = next((each for each in names if each == Path(text).name), names[0]), text
        if name in sources:
            raise InvalidModel(
                f"Two files are for {name}. Say which is which: --network NAME=FILE."
            )
        sources[name] = Path(path)
    return sources


def _checks_in(path: Path) -> list[str]:
    words = re.split(r"[^a-z]+", path.stem.lower())
    return [check for check in ADVICE if check.split("_")[0] in words]


def _check_named_by(path: Path) -> str:
    if len(checks := _checks_in(path)) != 1:
        raise InvalidModel(
            f"Say which check {path} is for: --quality CHECK={path}, where CHECK is one of "
            f"{', '.join(ADVICE)}."
        )
    return checks[0]


def _card_of(onnx_file: Path, card_file: Path) -> Card:
    if not card_file.exists():
        raise InvalidModel(
            f"{onnx_file} needs a {CARD_FILE} beside it that says what goes in and comes out. "
            "docs/your-models.md has the format."
        )
    return Card.load(card_file)


def _copy_checked(onnx_file: Path, card_file: Path, folder: Path) -> None:
    card = _card_of(onnx_file, card_file)
    card.check(onnx_file)
    folder.mkdir(parents=True)
    shutil.copyfile(onnx_file, folder / ONNX_FILE)
    card.save(folder / CARD_FILE)
