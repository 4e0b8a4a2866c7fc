"""Checking that a set of networks makes a working study."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from cuspid_ensemble.cards import CARD_FILE, Card, Classifier, Detector
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.panoramic.checks import ADVICE, HEADS, SUITABILITY
from cuspid_ensemble.panoramic.numbering import ARCHES
from cuspid_ensemble.study import PANORAMIC, Study


def rename_classes(folders: Iterable[Path], renames: Mapping[str, str]) -> None:
    unused = set(renames)
    for folder in folders:
        card = Card.load(folder / CARD_FILE)
        if isinstance(card.output, Detector):
            unused -= set(card.output.classes)
            classes = tuple(renames.get(name, name) for name in card.output.classes)
            output = card.output.model_copy(update={"classes": classes})
            card.model_copy(update={"output": output}).save(folder / CARD_FILE)
    if unused:
        raise InvalidModel(f"No supplied detector has a class named {min(unused)}.")


def check_fit(study: Study, cards: Mapping[str, Card]) -> None:
    for name, card in cards.items():
        if not isinstance(card.output, kind := study.networks[name]):
            raise InvalidModel(
                f"{name} must be a {kind.__name__.lower()}; {card.architecture} is not."
            )
    classes = study.fused_classes(cards)
    if classes and not set.intersection(*map(set, classes.values())):
        listed = "; ".join(f"{name} has {', '.join(each[:8])}" for name, each in classes.items())
        raise InvalidModel(
            f"The detectors have no class in common: {listed}. If two names mean the same, add "
            "--rename OLD=NEW. Otherwise supply both detectors."
        )
    if study is PANORAMIC:
        _check_panoramic(cards)


def _check_panoramic(cards: Mapping[str, Card]) -> None:
    teeth = cards["teeth"].output_as(Detector)
    numbers = {str(number) for arch in ARCHES for number in arch}
    if teeth.keypoints != 2 or not numbers <= set(teeth.classes):
        raise InvalidModel("teeth needs the 32 FDI numbers as classes, and two keypoints.")
    for name in cards.keys() & {"quality", *ADVICE}:
        heads = {head.name: head.classes for head in cards[name].output_as(Classifier).heads}
        needed = SUITABILITY if name == "quality" else name
        if needed not in heads:
            raise InvalidModel(f"{name} needs a head named {needed}.")
        for head, classes in heads.items():
            if HEADS.get(head, classes) != classes:
                raise InvalidModel(f"The classes of {head} must be {', '.join(HEADS[head])}.")
