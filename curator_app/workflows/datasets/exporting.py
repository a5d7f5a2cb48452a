"""Writing faces out, with their pictures, in a format that other tools read."""

import re
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TypedDict

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.schemes import schemes_of
from curator_app.workflows.request import Request
from db.exports import dataset_terms, has_snapshot
from db.faces import FaceFilter, FaceRow, read_faces
from db.tally import dataset_names
from db.workspace import Workspace
from labeling.formats import Format, format_named
from labeling.formats.own_schemes import write_own_schemes
from labeling.formats.records import FaceRecord, PhotoRecord
from labeling.formats.splits import folder_of_split, most_held_out, subset_of
from landmarks.errors import CuratorError
from landmarks.files import expanded
from landmarks.images import decode_picture, encode_image
from landmarks.label import Label
from landmarks.schemes import Scheme
from landmarks.vocabulary import Source, Verdict
from training.progress import Progress, silent
from training.threads import in_threads

_WIDELY_READ = {b"\xff\xd8": ".jpg", b"\x89P": ".png"}
_UNFIT_ANYWHERE = r'\x00-\x1f<>:"|?*'
_LONGEST_NAME = 120  # characters of one folder's or file's name


@dataclass(frozen=True)
class ExportRequest(Request):
    job = "export"

    format: str
    out: str
    where: FaceFilter = field(default_factory=FaceFilter)
    rejected: bool = False
    scheme: str | None = None  # by default each label's own


class Exported(TypedDict):
    out: str
    format: str
    images: int
    faces: int
    held_back: int  # faces that were left out, since their subject or a copy is in a more held-out split
    leaking: int  # such faces that were written, since no split was asked for


def _picture(row: FaceRow) -> tuple[bytes, str]:
    """The original bytes, unless other tools would not read them or would not turn them upright."""
    data = row.image.data()
    picture = decode_picture(data)
    suffix = _WIDELY_READ.get(data[:2])
    return (data, suffix) if suffix and picture.as_stored else (encode_image(picture.pixels, ".png"), ".png")


def _free_name(wanted: str, suffix: str, taken: set[str], format: Format) -> str:
    """A relative path that stays inside the folder, is legal everywhere, and shares its stem with no other."""
    unfit = f"[{_UNFIT_ANYWHERE}{format.unfit_in_names}]"
    parts = [re.sub(unfit, "_", part).strip(". ")[:_LONGEST_NAME] for part in re.split(r"[/\\]", wanted)]
    # YOLO finds a picture's label by the last folder called images.
    folders = [part for part in parts[:-1] if part and not (format.pictures_in and part in ("images", "labels"))]
    path = PurePosixPath(*folders, parts[-1] or "photo")
    suffix = path.suffix if path.suffix.lower().replace("jpeg", "jpg") == suffix else suffix
    stem = base = str(path.with_suffix(""))
    while stem.casefold() in taken:
        stem = f"{base}_{len(taken)}" if stem == base else f"{stem}_"
    taken.add(stem.casefold())
    return stem + suffix


def _record(row: FaceRow) -> FaceRecord:
    return FaceRecord(
        row.label or Label.unplaced(0),
        row.scheme,
        source=row.source or Source.IMPORTED,
        confidence=row.confidence,
        made_by=row.made_by,
        verdict=row.verdict,
        split=row.split,
        subject=row.subject if row.subject_is_named else None,
        domain=row.domain,
        subset=row.subset,
        fields=row.fields,
    )


def _converted(row: FaceRow, own: Scheme, target: Scheme) -> FaceRow:
    """The label in another scheme. Points that its own scheme lacks are missing."""
    label = row.label and row.label.converted(own, target)
    if not label or label.hidden.all():
        raise CuratorError(f"{row.name} has no point of the scheme {target.name}; export its dataset apart")
    return replace(row, scheme=target.name, label=label)


def _chosen(workspace: Workspace, request: ExportRequest) -> tuple[list[FaceRow], int]:
    """The faces to write, and how many were held back."""
    where = request.where
    if not (where.verdicts or where.snapshot or request.rejected):
        where = replace(where, verdicts=[Verdict.UNREVIEWED, Verdict.ACCEPTED])
    find_duplicates(workspace)
    with workspace.read() as session:
        if where.snapshot and not has_snapshot(session, where.snapshot):
            raise CuratorError(f"there is no snapshot {where.snapshot}")
        rows = read_faces(session, workspace.root, replace(where, labelled=True))
    # Whoever asks for a split will train or tune on it. Any other export is the faces as they stand.
    kept = [row for row in rows if not (row.leaks and where.splits)]
    if not kept:
        cause = "every face that matches is a copy of a held-out one" if rows else "no labelled face matches"
        raise CuratorError(f"{cause}, so there is nothing to export")
    return kept, len(rows) - len(kept)


def _write(workspace: Workspace, rows: list[FaceRow], format: Format, folder: Path, progress: Progress) -> int:
    """Returns the number of pictures."""
    groups: dict[tuple[int, str | int], list[FaceRow]] = defaultdict(list)
    for row in rows:
        groups[row.dataset_id, row.id if format.one_face_a_file else row.image.digest].append(row)
    datasets = sorted({row.dataset_id for row in rows})
    with workspace.read() as session:
        titles = dataset_names(session)
        terms = dataset_terms(session, datasets)
    prefixes = {key: f"{titles[key]}/" if len(datasets) > 1 else "" for key in datasets}
    photos = []
    for own in groups.values():
        faces = list(map(_record, own))
        split = most_held_out(face.split for face in faces)
        photos.append(
            PhotoRecord(prefixes[own[0].dataset_id] + own[0].name, None, faces, size=own[0].size, split=split)
        )

    taken = set[str]()
    subset = subset_of(photos)
    pictures = in_threads(_picture, (own[0] for own in groups.values()))
    for done, (photo, (data, suffix)) in enumerate(zip(photos, pictures, strict=True)):
        progress(done / len(photos), "Writing pictures")
        photo.name = _free_name(photo.name, suffix, taken, format)
        path = folder / format.pictures_in.format(split=folder_of_split(photo.split), subset=subset) / photo.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    known = schemes_of(workspace)
    schemes = {name: known[name] for name in sorted({str(row.scheme) for row in rows})}
    format.module.write(photos, schemes, folder)
    write_own_schemes(schemes.values(), folder)
    if terms:
        (folder / "TERMS.md").write_text("".join(f"- {name}: {own}\n" for name, own in terms.items()), "utf-8")
    return len(photos)


def export_dataset(workspace: Workspace, request: ExportRequest, progress: Progress = silent) -> Exported:
    """`out` is a new or empty folder, or a `.zip`. It appears whole or not at all."""
    target = expanded(request.out).absolute()
    format = format_named(request.format, to_write=True)
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise CuratorError(f"{target} is already there and not empty; choose another place")
    rows, held_back = _chosen(workspace, request)
    if request.scheme:
        schemes = schemes_of(workspace)
        rows = [_converted(row, schemes[str(row.scheme)], schemes[request.scheme]) for row in rows]
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        folder = Path(scratch) / "files"
        images = _write(workspace, rows, format, folder, progress)
        if target.suffix.lower() == ".zip":
            Path(shutil.make_archive(str(folder), "zip", folder)).replace(target)
        elif target.exists():
            for item in folder.iterdir():
                item.replace(target / item.name)
        else:
            folder.replace(target)
    leaking = sum(row.leaks for row in rows)
    return Exported(
        out=str(target), format=format.name, images=images, faces=len(rows), held_back=held_back, leaking=leaking
    )
