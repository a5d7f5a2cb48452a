"""What a YOLO dataset's YAML file, or its list of classes, says about it."""

import posixpath
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import yaml

from labeling.formats.listing import Listing
from labeling.formats.records import Note, Problem
from labeling.formats.split_lists import UNMATCHED, PathIndex, listed_pictures
from labeling.formats.splits import split_of_word
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split

_CLASS_LISTS = ("classes.txt", "obj.names")  # of labelImg and Label Studio, and of Darknet and CVAT


@dataclass
class Description:
    numbers: int | None = None  # for each point
    points: int | None = None
    classes: dict[int, str] = field(default_factory=dict)
    names: dict[int, tuple[str, ...]] = field(default_factory=dict)  # of each class's points
    splits: dict[str, Split | None] = field(default_factory=dict)  # by folder of pictures, or by picture
    problems: list[Problem] = field(default_factory=list)

    def split_of(self, picture: str) -> Split | None:
        """The split that lists this picture or the nearest folder above it, if any."""
        places = (PurePosixPath(picture), *PurePosixPath(picture).parents)
        return next(filter(None, (self.splits.get(str(place)) for place in places)), None)


def _folder_index(listing: Listing) -> PathIndex:
    folders = {PurePosixPath(name).parent for name in listing.pictures()}
    return PathIndex({str(above) for folder in folders for above in (folder, *folder.parents)})


def _members(listing: Listing, base: str, place: str) -> list[str]:
    """The folders of pictures that a split's `place` names, or the pictures in its list, from the import's root."""
    place = place.strip().replace("\\", "/")
    path = posixpath.normpath(posixpath.join(base, place))
    if path == ".":
        return [path]
    # Paths were often written on another machine, so only their ends can be trusted.
    least = min(2, sum(part not in ("", ".", "..") for part in place.split("/")))
    if not place.lower().endswith(".txt"):
        return listing.once(_folder_index).find(path, least)
    lists = PathIndex(listing.files(".txt")).find(path)[:1]
    listing.used.update(lists)
    lines = [(name, line) for name in lists for line in listing.text(name).splitlines() if line.strip()]
    return [picture for name, line in lines for picture in listed_pictures(listing, name, line)]


def _read_splits(listing: Listing, name: str, stored: dict[str, Any], described: Description) -> None:
    base = posixpath.join(posixpath.dirname(name), str(stored.get("path") or "").replace("\\", "/"))
    unmatched = []
    for word in ("test", "val", "train"):
        places = stored.get(word) or []
        for place in [places] if isinstance(places, str) else places:
            members = _members(listing, base, place)
            unmatched += [] if members else [(word, place)]
            for member in members:
                described.splits.setdefault(member, split_of_word(word))
    # Roboflow names a folder of test pictures whether or not there is one.
    are_all_placed = bool(unmatched) and all(map(described.split_of, listing.pictures()))
    for word, place in unmatched:
        if are_all_placed and not place.lower().endswith(".txt"):
            described.problems.append(Note(name, f"there are no pictures at its {word}, {place}"))
        else:
            described.problems.append(Problem(f"{name}, {word}: {place}", UNMATCHED))
    # A dataset with one folder names it for every split, which declares nothing.
    if stored.get("train") == stored.get("val"):
        described.splits = {place: split for place, split in described.splits.items() if split == Split.TEST}


def description_of(listing: Listing) -> Description:
    """What the dataset's YAML file says, or else its list of classes; empty if it has neither."""
    for name in sorted(listing.files(".yaml", ".yml"), key=len):
        try:
            stored = yaml.safe_load(listing.text(name))
        except yaml.YAMLError as error:
            raise CuratorError(f"{name} is not readable YAML") from error
        if isinstance(stored, dict) and {"names", "kpt_shape"} & stored.keys():
            classes = stored.get("names") or {}
            numbered = classes.items() if isinstance(classes, dict) else enumerate(classes)
            points, numbers = stored.get("kpt_shape") or (None, None)
            described = Description(numbers, points, {int(key): str(label) for key, label in numbered})
            described.names = {key: tuple(map(str, names)) for key, names in (stored.get("kpt_names") or {}).items()}
            _read_splits(listing, name, stored, described)
            return described
    for name in listing.files(*_CLASS_LISTS):
        listing.used.add(name)
        return Description(classes=dict(enumerate(map(str.strip, listing.text(name).splitlines()))))
    return Description()
