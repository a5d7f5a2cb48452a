"""Files that list the pictures of each split: YOLO's and Darknet's lists, CelebA's partition, and tables like it."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator

from labeling.formats.extras import SPLIT_KEYS
from labeling.formats.listing import Listing
from labeling.formats.pairing import folded, stem_of
from labeling.formats.records import MALFORMED, PhotoRecord, Problem
from labeling.formats.splits import most_held_out, split_of_name, split_of_word
from labeling.formats.tables import column_name, names_picture, read_rows
from landmarks.vocabulary import Split

_TABLES = (".txt", ".csv", ".tsv", ".lst", ".list")
_CELEBA_CODES = dict(zip("012", Split, strict=True))
UNMATCHED = "it seems to declare a split, but names none of these pictures, so they may all be in train"


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in stem_of(folded(path)).split("/") if part not in ("", ".", ".."))


class PathIndex:
    """Finds a path that was written on another machine, or from another folder, by its longest known ending."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in paths:
            parts = _parts(path)
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(path)

    def find(self, stated: str, least: int = 1) -> list[str]:
        """The known paths that `stated` ends with, or else those that share its last `least` parts or more."""
        parts = _parts(stated)
        for start in range(len(parts)):
            found = self._by_ending.get(parts[start:], [])
            whole = [path for path in found if len(_parts(path)) == len(parts) - start]
            if whole or (found and len(parts) - start >= least):
                return whole or found
        return []


def picture_index(listing: Listing) -> PathIndex:
    """All the listing's pictures, indexed by path."""
    return PathIndex(listing.all_pictures)


def listed_pictures(listing: Listing, file: str, entry: str) -> list[str]:
    """The pictures that an entry of a list may mean. A relative one starts from the list's own folder."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file), entry.strip().replace("\\", "/")))
    index = listing.once(picture_index)
    found = index.find(path)
    # A picture that is absent from its own folder is not each of its namesakes.
    return found if len(found) == 1 or len(_parts(entry)) == 1 else index.find(path, least=2)


def _entries(listing: Listing, name: str) -> Iterator[tuple[str, Split]]:
    """Each row's picture, with the split that its column, its code or the file's own name gives."""
    text = listing.text(name)
    title = posixpath.basename(name)
    lines = list(filter(None, map(str.strip, text.splitlines())))
    rows = [[line] for line in lines] if all(map(names_picture, lines)) else [row for _, row in read_rows(text)[1]]
    header = list(map(column_name, rows[0])) if rows else []
    column = next((header.index(key) for key in SPLIT_KEYS if key in header), None)
    if column is None and _is_partition(title):
        column = -1
    for row in rows:
        cell = row[column] if column is not None and len(row) > max(column, 1) else ""
        code = _CELEBA_CODES.get(cell) if "partition" in title.lower() else None
        if split := split_of_word(cell) or code or split_of_name(title):
            yield next(filter(names_picture, row), row[0]), split


def _is_partition(title: str) -> bool:
    return "partition" in title.lower() or "split" in title.lower()


def _candidates(listing: Listing) -> list[str]:
    """Beside a single label file, only a partition counts: the other lists there may be for other label files."""
    if listing.only:
        beside = [name for name in sorted(os.listdir(listing.root)) if "partition" in name.lower()]
        return [name for name in beside if name.lower().endswith(_TABLES) and name not in listing.used]
    names = [name for name in listing.files(*_TABLES, ".json") if name not in listing.used]
    stems = {posixpath.basename(stem_of(name.lower())) for name in listing.pictures()} if names else set()
    return [name for name in names if posixpath.splitext(posixpath.basename(name).lower())[0] not in stems]


def read_split_lists(listing: Listing, photos: list[PhotoRecord]) -> Iterator[Problem]:
    """Set `split` on each photo that a list names, among the files that no reader has used."""
    splits: dict[str, Split | None] = {}
    for name in _candidates(listing):
        title = posixpath.splitext(posixpath.basename(name))[0]
        is_named_so = bool(split_of_word(title)) or _is_partition(title)
        has_column = any(key in listing.head(name).partition("\n")[0].lower() for key in SPLIT_KEYS)
        if not (is_named_so or split_of_name(title) or has_column) or title == "boxes":
            continue
        try:
            entries = list(_entries(listing, name)) if name.lower().endswith(_TABLES) else []
        except MALFORMED:
            entries = []
        found = [(picture, split) for entry, split in entries for picture in listed_pictures(listing, name, entry)]
        for picture, split in found:
            splits[picture] = most_held_out([splits.get(picture), split])
        if found or is_named_so or any(names_picture(entry) for entry, _ in entries):
            listing.used.add(name)
            if not found and listing.head(name).strip():
                yield Problem(name, UNMATCHED)
    for photo in photos if splits else []:
        if photo.path:
            photo.split = most_held_out([photo.split, splits.get(listing.name_of(photo.path))])
