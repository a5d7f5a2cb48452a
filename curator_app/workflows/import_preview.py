"""What an import would bring in, before anything is stored."""

import uuid
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from curator_app.workflows.importing import survey
from curator_app.workflows.pictures import drawn, shrunk
from db.store import write_whole
from db.workspace import Workspace
from labeling.formats.records import Problem
from landmarks.errors import CuratorError


def keep_uploads(workspace: Workspace, files: Iterable[tuple[str, bytes]]) -> Path:
    """The folder that the files were put in, or the file itself if it is one zip or one video."""
    folder, kept = workspace.folder("uploads") / uuid.uuid4().hex, list[Path]()
    for name, data in files:
        path = folder / (PureWindowsPath(name).name.strip(". ") or "upload")
        kept.append(path.with_stem(f"{path.stem}-{len(kept)}") if path.exists() else path)
        write_whole(kept[-1], data)
    return kept[0] if len(kept) == 1 else folder


def preview(
    workspace: Workspace,
    path: str,
    name: str,
    format: str | None,
    boxes: str | None,
    scheme: str | None,
    count: int = 8,
) -> dict[str, Any]:
    with survey(workspace, path, name, format, boxes, scheme) as found:
        there = [photo for photo in found.photos if photo.path or photo.data]
        faces, pictures = [face for photo in there for face in photo.faces], []
        for photo in there[:: max(1, len(there) // count)][:count]:
            try:
                pixels = found.open(photo)[1].pixels
            except (CuratorError, OSError):
                continue  # the import lists it, with its cause
            shapes = [
                (face.points, found.schemes[str(face.scheme)]) for face in photo.faces[:1] if face.points is not None
            ]
            pictures.append(
                (
                    photo.name,
                    drawn(pixels, np.asarray(photo.faces[0].box), shapes) if photo.faces else shrunk(pixels, 240),
                )
            )
        absent = [
            Problem(photo.name, "a label with no image") for photo in found.photos if not (photo.path or photo.data)
        ]
        return {
            "format": found.format,
            "photos": len(there),
            "faces": dict(Counter(face.split or "train" for face in faces)),
            "schemes": [scheme.title for scheme in found.schemes.values()],
            "boxes": found.boxes_used,
            "pictures": pictures,
            "problems": [vars(problem) for problem in found.problems + absent],
        }
