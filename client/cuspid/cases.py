"""Grouping files into inputs: a coronal and sagittal pair is one, and so is a CBCT series."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cuspid.inputs import takes
from cuspid.walk import Input
from cuspid_ensemble.errors import InputError
from cuspid_ensemble.report import VIEWS, View

_VIEW = re.compile(r"(coronal|sagitt?al|(?<![a-z])(?:cor|sag)(?![a-z]))", re.I)


def cases(files: Iterable[Input], study: str) -> Iterator[Input]:
    """A file that belongs with no other is an input by itself, and fails or not as such."""
    if takes(study) == "image":
        return iter(files)
    return _pairs(files) if takes(study) == "pair" else _series(files)


def view_in(name: str) -> tuple[View, str] | None:
    """The view that a path names last, and what is left, which is the same for its partner.

    >>> view_in("roots/26_Coronal.png"), view_in("roots/26_sag.dcm")
    (('coronal', 'roots/26_'), ('sagittal', 'roots/26_'))
    """
    stem, suffix = os.path.splitext(name)
    *before, word, after = ["", *_VIEW.split(name if _VIEW.search(suffix) else stem)]
    return (VIEWS[word[0] in "sS"], "".join([*before, after])) if word else None


def _pairs(files: Iterable[Input]) -> Iterator[Input]:
    listed = list(files)
    named = [view_in(str(each.path)) for each in listed]
    roots: dict[str, list[tuple[str, Input]]] = {}
    for each, found in zip(listed, named, strict=True):
        view, root = found or ("", str(each.path))
        roots.setdefault(root, []).append((view, each))
    if len(listed) == 2 and all(each.named for each in listed):
        # Two files that the user gave together are a pair, unless their names say otherwise.
        views = [found[0] if found else "" for found in named]
        if not any(views) or views[0] != views[1]:
            order = VIEWS[::-1] if views[0] == "sagittal" or views[1] == "coronal" else VIEWS
            roots = {"": list(zip(order, listed, strict=True))}
    for slices in roots.values():
        if tuple(sorted(view for view, _ in slices)) == VIEWS:
            coronal, sagittal = (dict(slices)[view] for view in VIEWS)
            yield Input(coronal.path, coronal.name, (coronal.path, sagittal.path))
        else:
            yield from (each for _, each in slices)


def _series(files: Iterable[Input]) -> Iterator[Input]:
    from cuspid.series import places_in

    series: dict[object, list[Input]] = {}
    for each in files:
        key: object = each
        with suppress(InputError):
            places = places_in(each.path)
            if len(places) == 1 and places[0].series[-1]:
                key = places[0].series
        series.setdefault(key, []).append(each)
    stacks = [each for each in series.values() if len(each) > 1]
    sharing = Counter(folder for each in stacks for folder in {one.path.parent for one in each})
    for first, *others in series.values():
        paths, folder = tuple(each.path for each in (first, *others)), first.path.parent
        if not others:
            yield first
        elif sharing[folder] == 1 and all(each.parent == folder for each in paths):
            # The suffix is for a folder named like a UID, whose last part would pass for one.
            name = first.name.parent.parent / f"{folder.resolve().name}.dcm"
            yield Input(folder, name, paths)
        else:
            yield Input(first.path, first.name, paths)
