"""What an import would bring in, before anything is stored."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from curator_app.workflows.datasets.import_opening import PhotoOpener
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.schemes import schemes_of
from db.workspace import Workspace
from labeling.formats import prepare
from labeling.formats.box_tables import take_export_table, take_table
from labeling.formats.boxes import BOXES, BoxTable
from labeling.formats.conversion import Converter
from labeling.formats.listing import Listing
from labeling.formats.naming import SchemeMatcher
from labeling.formats.own_schemes import read_own_schemes
from labeling.formats.reading import read_dataset
from labeling.formats.readings import ReadAs
from labeling.formats.records import Note, PhotoRecord, Problem
from labeling.formats.splits import declare_splits
from labeling.formats.stops import FailedCheck
from landmarks.errors import CuratorError
from landmarks.files import expanded, write_whole
from landmarks.schemes import Scheme
from training.progress import Progress, part, silent

_MOST_NOTES = 20


@dataclass
class Survey:
    """What a path holds, once its labels have been checked on a sample of its pictures."""

    format: str
    photos: list[PhotoRecord]
    problems: list[Problem]
    notes: list[str]  # how its files were read
    schemes: dict[str, Scheme]
    boxes_used: int
    opener: PhotoOpener
    stops: list[tuple[Problem, FailedCheck]]  # the files that fail the check, which are among the problems too
    videos: list[PhotoRecord]  # whose frames `take_frames` has yet to add to the photos


def _own_tables(listing: Listing, format: str) -> dict[str, BoxTable]:
    """The tables of boxes that lie among label files which have no room for a detector's box."""
    names = [] if listing.only or format not in ("pts", "yolo") else listing.files(BOXES)
    return {name: BoxTable(listing.path(name)) for name in names}


def _sentences(notes: list[Problem]) -> list[str]:
    """What many files have in common is said once."""
    files: dict[str, list[str]] = {}
    for note in notes:
        files.setdefault(note.cause, []).append(note.file)
    said = [
        str(Note(own[0] if len(set(own)) == 1 else f"{own[0]} and {len(set(own)) - 1:,} more", cause))
        for cause, own in files.items()
    ]
    return said if len(said) <= _MOST_NOTES else [*said[:_MOST_NOTES], f"And {len(said) - _MOST_NOTES:,} more notes."]


def _convert(
    photos: list[PhotoRecord], listing: Listing, format: str, request: ImportRequest, converter: Converter
) -> int:
    """Put the labels in pixels, and give them their tables' boxes. Returns how many boxes came from tables."""
    own = _own_tables(listing, format).values()
    used = sum(take_export_table(photos, table) for table in own if table.is_export)
    if not request.boxes:
        tables = [table for table in own if not table.is_export]
        converter.convert(photos, tuple(table.name for table in tables))
        return used + sum(take_table(photos, table, converter) for table in tables)
    given = BoxTable(expanded(request.boxes))
    for photo in photos:
        if all(face.points is None for face in photo.faces) and given.rows_for(photo.name, photo.path):
            photo.faces = []  # the table's rows replace these boxes
    converter.convert(photos, (given.name,))
    if not (used := take_table(photos, given, converter)) and photos:
        raise CuratorError(f"no row of {given.name} names a picture of this dataset, such as {photos[0].name}")
    return used


def _add_path(path: str, scratch: Path, photos: list[PhotoRecord], said: list[Problem]) -> None:
    """One of an import's further paths. Where a name is taken, its folder's goes before it."""
    scratch.mkdir()
    listing = Listing(expanded(path), scratch)
    _, more, problems = read_dataset(listing)
    if any(photo.faces for photo in photos + more):
        raise CuratorError("only videos and unlabelled photos can be imported together; import labels by themselves")
    said += problems + declare_splits(more, listing, overridden=False)
    taken = {photo.name: photo.path for photo in photos}
    for photo in more:
        while taken.get(photo.name, photo.path) != photo.path:
            photo.name = f"{listing.title}/{photo.name}"
        photo.subject = photo.name if photo.is_video else photo.subject
    photos += more


@contextmanager
def survey(workspace: Workspace, request: ImportRequest, progress: Progress = silent) -> Iterator[Survey]:
    """Read and check an import's files. The pictures of a zip last as long as this."""
    matcher = SchemeMatcher(schemes_of(workspace), request.scheme, request.name)
    converter = Converter(ReadAs.parse(request.read_as), matcher, are_predictions=bool(request.made_by))
    with workspace.scratch() as scratch:
        listing = Listing(expanded(request.path), scratch)
        format, photos, said = read_dataset(listing, request.format, part(progress, 0, 0.7))
        matcher.known = read_own_schemes(listing) | matcher.known
        progress(0.7, "Checking that the labels sit on the faces")
        boxes_used = _convert(photos, listing, format, request, converter)
        stopped = converter.stop_problems()
        said += stopped + converter.said + declare_splits(photos, listing, overridden=request.split is not None)
        for number, path in enumerate(request.more_paths):
            _add_path(path, scratch / f"path-{number}", photos, said)
        said += prepare.merge_repeats(photos, listing)
        prepare.settle_subjects(photos)
        for face in (face for photo in photos for face in photo.faces):
            if request.made_by and face.points is not None:
                face.credit_to(request.made_by)
        yield Survey(
            format,
            [photo for photo in photos if not photo.is_video],
            problems=[one for one in said if not isinstance(one, Note)],
            notes=_sentences([one for one in said if isinstance(one, Note)]),
            schemes=converter.schemes,
            boxes_used=boxes_used,
            opener=PhotoOpener(workspace.root, converter.schemes, prepare.box_mapping(photos, converter.schemes)),
            stops=list(zip(stopped, converter.stops, strict=True)),
            videos=[photo for photo in photos if photo.is_video],
        )


@contextmanager
def take_frames(workspace: Workspace, request: ImportRequest, found: Survey, progress: Progress) -> Iterator[None]:
    """Watch what videos were found, and add their chosen frames to the photos. Their files last as long as this."""
    with workspace.scratch() as scratch:
        if found.videos:
            from curator_app.workflows.datasets.import_frames import frames_of  # it loads the student's kernels

            frames, problems = frames_of(workspace, request, found.videos, scratch, progress)
            found.photos += frames
            found.problems += problems
        yield


def found_frames(workspace: Workspace, frames: list[PhotoRecord]) -> Survey:
    """Frames that were chosen while something else was done with the video."""
    return Survey("video", frames, [], [], {}, 0, PhotoOpener(workspace.root, {}, None), [], [])


def keep_uploads(workspace: Workspace, files: Iterable[tuple[str, bytes]]) -> Path:
    """The folder that the files were put in, or the file itself if it is one zip or one video."""
    folder = workspace.new_upload()
    kept = list[Path]()
    for name, data in files:
        path = folder / (PureWindowsPath(name).name.strip(". ") or "upload")
        kept.append(path.with_stem(f"{path.stem}-{len(kept)}") if path.exists() else path)
        write_whole(kept[-1], data)
    return kept[0] if len(kept) == 1 else folder
