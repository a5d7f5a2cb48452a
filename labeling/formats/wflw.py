"""WFLW's lists: 98 points, optionally a box and six flags, then the picture's path."""

import re

import numpy as np

from labeling.formats.listing import Listing
from labeling.formats.records import FaceRecord, PhotoRecord, Records, problem, stated_label
from landmarks.errors import CuratorError

_FLAGS = ("large_pose", "expression", "illumination", "makeup", "occlusion", "blur")
_LINE = re.compile(r"(?m)^[ \t]*(?:-?[\d.]+[ \t]+){196}.*[a-zA-Z]")
_NUMBERS = re.compile(r"\s*((?:[-+]?[\d.]+(?:e[-+]?\d+)?\s+)*)(.*)")


def label_files(listing: Listing) -> list[str]:
    """The text files whose lines look like WFLW's."""
    return [name for name in listing.files(".txt") if _LINE.search(listing.head(name))]


def read(listing: Listing, name: str) -> Records:
    """A record for each line: 98 points, and the box and the attributes if the line has them."""
    for line, text in enumerate(listing.text(name).splitlines(), 1):
        found = _NUMBERS.match(text)
        if not found or not found[1]:
            continue
        try:
            cells = found[1].split()
            file = found[2].strip()
            if len(cells) not in (196, 206):
                raise CuratorError(f"{len(cells)} numbers, where WFLW has 196 or 206")
            values = np.array(cells, float)
            box = values[196:200] if len(cells) > 196 else None
            face = FaceRecord(stated_label(values[:196], box), "wflw")
            face.fields = dict(zip(_FLAGS, cells[200:], strict=False))
            yield PhotoRecord(file, listing.find_picture(file, name), [face])
        except ValueError as error:
            yield problem(f"{name}, line {line}", error)
