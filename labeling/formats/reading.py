"""Telling a path's format, reading all its label files, and accounting for every file that was not read."""

import posixpath
from collections.abc import Iterator

from labeling.formats import FORMATS, READABLE, Format, format_named
from labeling.formats.listing import Listing
from labeling.formats.pairing import drop_strays
from labeling.formats.records import MALFORMED, Note, PhotoRecord, Problem, Remedy, problem
from labeling.formats.split_lists import read_split_lists
from labeling.formats.video import VIDEO_SUFFIXES
from landmarks.errors import CuratorError
from landmarks.wording import counted
from training.progress import Progress, silent

_LABEL_SUFFIXES = (".xml", ".json", ".csv", ".tsv", ".txt", ".mat", ".sqlite", ".pts", ".ljson")
# What datasets and file managers keep beside their pictures and labels.
_PAPERS = (".md", ".rst", ".pdf", ".html", ".xsl", ".yaml", ".yml", ".toml", ".ini", ".db", ".cache", ".py", ".m")
_PAPER_NAMES = ("readme", "licen", "copying", "notice", "terms", "note", "poses.csv")
_OURS = ("curator-schemes.json", "cvat-labels.json", "interface.xml", "boxes.csv")  # of exports, and read apart

_ADVICE = {
    (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"): "an archive, which has to be unpacked first",
    (".xlsx", ".xls", ".ods"): "a spreadsheet, which has to be saved as CSV first",
    (".h5",): "an HDF5 file; DeepLabCut's labels are read from its CSV",
    (".yaml", ".yml"): "a dataset's description; import the folder that holds its pictures and labels",
}
_A_TABLE = "; a table needs a column of pictures' names, and on each row a box or all of a face's x and y values"


def _advice(name: str) -> str | None:
    return next((words for suffixes, words in _ADVICE.items() if name.lower().endswith(suffixes)), None)


def _table_advice(name: str) -> str:
    return _A_TABLE if name.lower().endswith((".csv", ".tsv")) else ""


def detect(listing: Listing) -> list[Format]:
    """The first format that has label files here, with those of its family that do. None at all is an error."""
    for first in FORMATS.values():
        if first.module.label_files(listing):
            family = [row for row in FORMATS.values() if row.family == first.family] if first.family else [first]
            return [row for row in family if row is first or row.module.label_files(listing)]
    what = listing.only.name if listing.only else listing.title or str(listing.root)
    if listing.only and not listing.only.stat().st_size:
        raise CuratorError(f"{what} is empty")
    if listing.damaged:
        raise CuratorError(f"{listing.damaged[0].file}: {listing.damaged[0].cause}")
    for name in listing.files("") if listing.only or listing.confined else []:
        if advice := _advice(name):
            raise CuratorError(f"{name} is {advice}")
    formats = _table_advice(what) or f"; the formats are {', '.join(READABLE)}"
    raise CuratorError(f"{what} is in no known format, and holds no pictures{formats}")


def _is_paper(name: str) -> bool:
    return name.lower().endswith(_PAPERS + _OURS) or posixpath.basename(name).lower().startswith(_PAPER_NAMES)


def _left_over(listing: Listing, first: Format, photos: list[PhotoRecord], detected: bool) -> Iterator[Problem]:
    """Whatever lies in the folder, and is neither a label file that was read nor a picture that one names."""
    paths = {listing.name_of(photo.path) for photo in photos if photo.path}
    pictures = set(listing.pictures())
    read = {posixpath.splitext(name)[0] for name in listing.used}  # a bad label file stands for its picture too
    bare = []
    tables = []
    for name in listing.files(""):
        if name in listing.used or name in paths:
            continue
        if name in pictures:
            if posixpath.splitext(name)[0] not in read:
                bare.append(name)
        elif name.lower().endswith(VIDEO_SUFFIXES):
            yield Problem(name, "a video, which was left out; import it by itself")
        elif _is_paper(name) or (name.endswith(".h5") and posixpath.splitext(name)[0] in read):
            continue  # DeepLabCut saves each table twice
        elif advice := _advice(name):
            yield Problem(name, advice)
        elif not name.lower().endswith(_LABEL_SUFFIXES):
            yield Problem(name, "neither a picture, a video nor a label file of a known kind, so it was left out")
        elif detected and not first.labelled:
            yield Problem(
                name, f"holds no points in a known format, so the photos came in unlabelled{_table_advice(name)}"
            )
        else:
            tables.append(name)
    if first.sidecar:
        remedy = Remedy("format", "photos", "import it unlabelled")
        yield from (Problem(name, "an image with no label file", (remedy,)) for name in bare)
    elif bare:
        yield Note("", f"Left out {counted(len(bare), 'picture')} that no label names, such as {bare[0]}")
    if tables:
        yield Note("", f"Passed over {counted(len(tables), 'file')} in other formats, such as {tables[0]}")


def read_dataset(
    listing: Listing, format: str | None = None, progress: Progress = silent
) -> tuple[str, list[PhotoRecord], list[Problem]]:
    """The format's name, the photos with their faces as the files state them, and the problems and notes."""
    formats = [format_named(format)] if format else detect(listing)
    files = [(row, file) for row in formats for file in row.module.label_files(listing)]
    if not files and not listing.only:
        raise CuratorError(f"{listing.root} holds no {format} files")
    photos: list[PhotoRecord] = []
    problems = list(listing.damaged)
    with listing.held_open:
        for done, (row, file) in enumerate(files or [(formats[0], listing.files("")[0])]):
            progress(done / max(1, len(files)), "Reading labels")
            listing.used.add(file)
            try:
                for record in row.module.read(listing, file):
                    if isinstance(record, Problem):
                        problems.append(record)
                    else:
                        record.label_file = file
                        record.listed_in = posixpath.dirname(file) if row.sidecar else file
                        photos.append(record)
            except MALFORMED as error:
                problems.append(problem(file, error))
    if formats[0].labelled:
        drop_strays(photos, listing.root, formats[0].sidecar)
    if photos:
        problems += read_split_lists(listing, photos)
        problems += _left_over(listing, formats[0], photos, detected=not format)
    return " and ".join(row.name for row in formats), photos, problems
