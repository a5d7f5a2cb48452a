"""The split that an import's files declare, read in one way for every format.

A column or a CVAT subset comes first, then a list of the split's pictures, the label file's name, its folders, the
picture's folders, and last the name of the imported folder itself. Names above that never count.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise, starmap

from labeling.formats.listing import Listing
from labeling.formats.records import PhotoRecord, Problem, Remedy
from landmarks.vocabulary import Split

_WORDS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "development"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}
_FILLER = re.compile(r"(?:data)?sets?$|data$|images$|imgs$|photos$|pictures$|faces$|labels$|split$")
_MOST_SETS = 12  # more folders side by side are people or videos, among whom a Val or a Dev is no split


def _words(name: str) -> list[str]:
    """'faceTest_set2' -> ['face', 'test']. A word is whole, so 'latest' and 'contest' hold no 'test'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return list(filter(None, (_FILLER.sub("", word) for word in re.findall(r"[^\W\d_]+", spaced))))


def most_held_out(splits: Iterable[Split | None]) -> Split | None:
    """Test before validation before train; None if no split is given."""
    return max(filter(None, splits), key=list(Split).index, default=None)


@lru_cache(256)
def split_of_word(word: str) -> Split | None:
    """For a column's cell, or a name that says nothing else, such as 'Val', 'test_set' or 'test-dev2017'."""
    splits = [_WORDS.get(each) for each in _words(word) or [""]]
    if None in splits or (Split.TRAIN in splits and len(set(splits)) > 1):
        return None
    return most_held_out(splits)


def split_of_name(name: str) -> Split | None:
    """For a file's or folder's name, whose last such word counts. One like 'train_test' says nothing."""
    splits = [_WORDS.get(word) for word in _words(name)]
    if any(Split.TRAIN in pair and None not in pair and len(set(pair)) > 1 for pair in pairwise(splits)):
        return None
    return split_of_word(name) or next(filter(None, reversed(splits)), None)


def _and_above(path: str) -> list[str]:
    """'a/b' -> ['a/b', 'a']"""
    return [path, *_and_above(posixpath.dirname(path))] if path else []


def _by_names(listing: Listing, photos: list[PhotoRecord]) -> list[Split | None]:
    """For each photo, what the names of its label file and of its folders declare."""
    places = [
        (photo.listed_in, posixpath.dirname(listing.name_of(photo.path)) if photo.path else "") for photo in photos
    ]
    known = {path for place in set(places) for end in place for path in _and_above(end)}
    siblings = Counter(map(posixpath.dirname, known))

    def declared(path: str) -> Split | None:
        is_one_of_many = siblings[posixpath.dirname(path)] > _MOST_SETS and (listing.root / path).is_dir()
        return (split_of_word if is_one_of_many else split_of_name)(posixpath.basename(path))

    @cache
    def split_of(label: str, pictures: str) -> Split | None:
        above_label = _and_above(label)
        above_picture = [folder for folder in _and_above(pictures) if folder not in above_label]
        by_label = next(filter(None, map(declared, above_label)), None)
        by_picture = next(filter(None, map(declared, above_picture)), None)
        return by_label if by_label not in (None, Split.TRAIN) else by_picture or by_label

    return list(starmap(split_of, places))


def _split_of_root(listing: Listing, photos: list[PhotoRecord]) -> Split | None:
    """People name a project's folder freely, so this one must end in its split, unless it stands for a label file."""
    if any(photo.faces and not photo.listed_in for photo in photos):
        return split_of_name(listing.title)
    return split_of_name(listing.title) and _WORDS.get(_words(listing.title)[-1])


def declare_splits(photos: list[PhotoRecord], listing: Listing, overridden: bool = False) -> list[Problem]:
    """Set `split` on each photo and face. A face whose split is an unknown word is dropped, unless `overridden`."""
    by_names = zip(photos, _by_names(listing, photos), strict=True)
    named = [most_held_out([photo.split, by_name]) for photo, by_name in by_names]
    stated = any(face.split or face.split_word for photo in photos for face in photo.faces)
    of_root = None if stated or any(named) else _split_of_root(listing, photos)
    unknown: dict[tuple[str, str], list[str]] = defaultdict(list)
    kept = []
    for photo, by_name in zip(photos, named, strict=True):
        understood = []
        for face in photo.faces:
            face.split = split_of_word(face.split_word) or face.split or by_name or of_root
            if face.split_word and not split_of_word(face.split_word) and not overridden:
                unknown[photo.listed_in, face.split_word].append(photo.name)
            else:
                understood.append(face)
        if understood or not photo.faces:
            photo.faces = understood
            photo.split = most_held_out(face.split for face in understood) or by_name or of_root
            kept.append(photo)
    photos[:] = kept
    return [
        Problem(
            file or pictures[0],
            f"the split '{word}' is not train, validation or test, so its faces were left out ({len(pictures)}, such "
            f"as {pictures[0]}); correct the word",
            (Remedy("split", "test", "hold out every face instead"),),
        )
        for (file, word), pictures in unknown.items()
    ]


def folder_of_split(split: Split | None) -> str:
    """What other tools call it."""
    return "val" if split == Split.VALIDATION else str(split or Split.TRAIN)


def subset_of(photos: list[PhotoRecord]) -> str:
    """An export's one split, or Datumaro's word for a set that has several."""
    splits = {face.split for photo in photos for face in photo.faces}
    return folder_of_split(splits.pop()) if len(splits) == 1 else "default"
