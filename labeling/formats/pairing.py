"""Finding the picture that a label names, where it is not at the path that the label gives."""

import heapq
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from labeling.formats.records import PhotoRecord
from landmarks.errors import CuratorError
from landmarks.images import SUFFIXES

_USUAL_SHARE = 0.25  # of a file's pictures that must lie in one place, for that to be where its pictures are


def folded(name: str) -> str:
    """A name without the differences that file systems and tools make: case, accents' encoding, slashes, spaces."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").replace(" ", "").removeprefix("./")


def inside(path: Path, root: Path) -> str | None:
    """A path as seen from a folder, if it lies in it. `Path.relative_to` is too slow for a million pictures."""
    whole = path.as_posix()
    start = root.as_posix().rstrip("/") + "/"
    return whole[len(start) :] if whole.startswith(start) else None


def stem_of(name: str) -> str:
    """A lower-case name without a picture's suffix."""
    stem, suffix = posixpath.splitext(name)
    return stem if suffix in SUFFIXES else name


def _alike(first: list[str], second: list[str]) -> int:
    """How many leading items two lists share."""
    return len(list(takewhile(bool, map(str.__eq__, first, second))))


class _Nearness(NamedTuple):
    """How well a picture's folder fits a label, the weightiest sign first."""

    stated: int  # folders at the end of the path that the label gives
    at_home: bool  # the label file's own folder
    shared_start: int  # as a/labels and a/images
    shared_end: int  # as labels/a and images/a
    in_label_name: bool  # as test.csv and test/


def _nearness(folder: str, wanted: str, label_file: str) -> _Nearness:
    theirs = folded(folder).split("/")
    home, own = posixpath.split(folded(label_file))
    return _Nearness(
        _alike(theirs[::-1], folded(wanted).split("/")[-2::-1]),
        theirs == home.split("/"),
        _alike(theirs, home.split("/")),
        _alike(theirs[::-1], home.split("/")[::-1]),
        theirs[-1] in re.findall(r"[^\W_]+", own),
    )


class PictureIndex:
    def __init__(self, names: list[str]) -> None:
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_path[stem_of(folded(name))].append(name)
            self._by_stem[posixpath.basename(stem_of(folded(name)))].append(name)
        self._folders = {posixpath.dirname(path) for path in self._by_path}

    def find(self, wanted: str, label_file: str) -> str | None:
        """The picture that a label file means by `wanted`, or None. A tie between two is an error."""
        within = stem_of(folded(posixpath.normpath(posixpath.join(posixpath.dirname(label_file), wanted))))
        folder, stem = posixpath.split(within)
        names = self._by_path.get(within)
        if not names and not ("/" in folded(wanted) and folder and folder in self._folders):
            names = self._by_stem.get(stem)
        if not names or len(names) == 1:
            return names[0] if names else None

        def fit(name: str) -> tuple[_Nearness, bool]:
            same_suffix = posixpath.basename(folded(name)) == posixpath.basename(folded(wanted))
            return _nearness(posixpath.dirname(name), wanted, label_file), same_suffix

        first, second = heapq.nlargest(2, names, key=fit)
        if fit(first) == fit(second):
            raise CuratorError(f"'{wanted}' could be {first} or {second}")
        return first


def drop_strays(photos: list[PhotoRecord], root: Path, sidecars: bool) -> None:
    """Take the picture from each label whose own is missing, and which found another folder's of that name.

    Such a picture fits some other label better, or lies further off than the pictures of the labels around it.
    """
    found = [(photo, name) for photo in photos if photo.path and (name := inside(photo.path, root))]
    groups = [(photo.listed_in, "" if sidecars else posixpath.dirname(folded(photo.name))) for photo, _ in found]
    known: dict[tuple[str, tuple[str, str]], _Nearness] = {}
    best_claim: dict[str, _Nearness] = {}
    counts: dict[tuple[str, str], Counter[_Nearness]] = defaultdict(Counter)
    for (photo, path), group in zip(found, groups, strict=True):
        folder = posixpath.dirname(path)
        if (folder, group) not in known:
            label_file = posixpath.join(photo.listed_in, "") if sidecars else photo.label_file
            known[folder, group] = _nearness(folder, "" if sidecars else photo.name, label_file)
        nearness = known[folder, group]
        best_claim[path] = max(best_claim.get(path, nearness), nearness)
        counts[group][nearness] += 1
    usual = {
        group: max((each for each in own if own[each] >= _USUAL_SHARE * own.total()), default=min(own))
        for group, own in counts.items()
    }
    for (photo, path), group in zip(found, groups, strict=True):
        nearness = known[posixpath.dirname(path), group]
        # A name in the label file's own is too weak a sign: one picture may be in both all.xml and test.xml.
        outclaimed = not nearness.stated and nearness[:-1] < best_claim[path][:-1]
        if not nearness.at_home and (outclaimed or nearness < usual[group]):
            photo.path = None
            photo.name = photo.label_file if sidecars else photo.name
