"""dlib's imglab XML. Coordinates are whole numbers."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from labeling.formats.extras import extras_of, with_extras
from labeling.formats.listing import Listing
from labeling.formats.markup import read_xml, write_xml
from labeling.formats.records import (
    MALFORMED,
    MAX_POINTS,
    FaceRecord,
    PhotoRecord,
    Records,
    corner_box,
    problem,
    stated_label,
    stated_size,
)
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.vocabulary import Verdict

_DECLARATION = re.compile(rb"<\?xml [^>]*\?>")
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")
_QUOTED_NAME = re.compile(rb"(?<=<image file=')[^\r\n]*?(?='(?: \w+='[^']*')*\s*/?>)")


def label_files(listing: Listing) -> list[str]:
    """The XML files that begin with dlib's `dataset` element."""
    return [name for name in listing.files(".xml") if "<dataset" in listing.head(name)]


def _well_formed(listing: Listing, name: str) -> Path:
    """dlib declares Latin-1 but writes a name's bytes as they are, which are UTF-8, and it escapes nothing."""
    data = listing.path(name).read_bytes()
    if data.decode("utf-8", "ignore").encode() == data:
        data = _DECLARATION.sub(b"", data, 1)
    data = _QUOTED_NAME.sub(lambda file: file[0].replace(b"'", b"&apos;").replace(b"<", b"&lt;"), data)
    return listing.spill(_BARE_AMPERSAND.sub(b"&amp;", data))


def _face(box: Element) -> FaceRecord:
    parts = {part.attrib["name"]: (float(part.attrib["x"]), float(part.attrib["y"])) for part in box.iter("part")}
    if len(parts) < len(names := [part.attrib["name"] for part in box.iter("part")]):
        raise CuratorError(f"a face has the part '{Counter(names).most_common(1)[0][0]}' twice")
    left, top, width, height = (float(box.attrib[side]) for side in ("left", "top", "width", "height"))
    corners = corner_box(left, top, width - 1, height - 1)
    if "points" in box.attrib:  # our own exports state how many points a label has
        if int(box.attrib["points"]) > MAX_POINTS:
            raise CuratorError(f"more points than the limit of {MAX_POINTS:,}")
        points = np.full((int(box.attrib["points"]), 2), np.nan)
        points[list(map(int, parts))] = np.reshape(list(parts.values()), (-1, 2))
        face = FaceRecord(stated_label(points, corners))
    else:
        face = FaceRecord(stated_label(list(parts.values()), corners), names=tuple(parts))
    face.verdict = Verdict.REJECTED if box.get("ignore") == "1" else Verdict.UNREVIEWED
    return with_extras(face, box.attrib)


def read(listing: Listing, name: str) -> Records:
    """A photo for each `image` element, with a face for each of its boxes."""
    for image in read_xml(_well_formed(listing, name), "image"):
        try:
            file = image.attrib["file"]
            faces = list(map(_face, image.iter("box")))
            size = stated_size(image.get("width"), image.get("height"))
            yield PhotoRecord(file, listing.find_picture(file, name), faces, size=size)
        except MALFORMED as error:
            yield problem(f"{name}: {image.get('file')}", error)


def _image(photo: PhotoRecord) -> Element:
    image = Element("image", file=photo.name)
    for face in photo.faces:
        points = face.label.points
        x0, y0, x1, y1 = np.rint(np.asarray(face.box)).astype(int)
        sides = {"top": y0, "left": x0, "width": x1 - x0 + 1, "height": y1 - y0 + 1, "points": len(points)}
        box = SubElement(image, "box", {name: str(value) for name, value in sides.items()} | extras_of(face))
        if face.rejected:
            box.set("ignore", "1")
        digits = max(2, len(str(len(points) - 1)))  # dlib sorts the names as text
        for index, (x, y) in enumerate(points.tolist()):
            if not math.isnan(x):
                SubElement(box, "part", name=f"{index:0{digits}}", x=str(round(x)), y=str(round(y)))
    return image


def write(photos: list[PhotoRecord], schemes: Mapping[str, Scheme], folder: Path) -> None:
    """Write labels.xml, in dlib's format."""
    write_xml(folder / "labels.xml", "<dataset>\n<images>", map(_image, photos), "</images>\n</dataset>")
