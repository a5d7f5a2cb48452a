"""Importing a dataset. Photos go in a batch at a time, so a stopped import is finished by running it again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypedDict

from curator_app.workflows.datasets.duplicates import find_duplicates
from curator_app.workflows.datasets.import_matching import IncomingFace
from curator_app.workflows.datasets.import_opening import OpenedPhoto
from curator_app.workflows.datasets.import_plan import ImportEffects, IncomingPicture, Planner, effects_of
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.import_storing import Storer
from curator_app.workflows.datasets.import_survey import Survey, survey, take_frames
from curator_app.workflows.datasets.predictions import declare, keep_predictions, without_labelled
from curator_app.workflows.datasets.schemes import keep_scheme, schemes_of, working_scheme
from db import changes, importing
from db.datasets import check_dataset_name, edit_dataset
from db.faces import batches
from db.tables.log import ChangeKind
from db.workspace import Session, Workspace
from labeling.formats.records import Problem, Remedy
from landmarks.errors import CuratorError
from training.progress import Progress, part, silent

__all__ = ["ImportEffects", "ImportRequest", "ImportResult", "import_dataset"]

_BATCH = 400  # photos a transaction


class ProblemRow(TypedDict):
    file: str
    cause: str
    remedies: list[dict[str, str]]  # each is a `Remedy`


class ImportResult(ImportEffects):
    dataset: str
    format: str
    schemes: list[str]
    working_scheme: str
    boxes_used: int
    predictions: int  # of the model that `made_by` names
    near_duplicates: int
    held_back: int  # faces that now leak
    change: int | None  # for `undo`
    notes: list[str]
    problems: list[ProblemRow]


class NothingImported(CuratorError):
    """No file could be read. `remedies` are the first problem's, which each interface offers in its own way."""

    def __init__(self, message: str, remedies: Sequence[Remedy] = ()) -> None:
        super().__init__(message)
        self.remedies = remedies


def listed(problems: Iterable[Problem]) -> list[ProblemRow]:
    """As JSON, in the order of their files."""
    return [
        ProblemRow(file=problem.file, cause=problem.cause, remedies=list(map(asdict, problem.remedies)))
        for problem in sorted(problems, key=lambda problem: problem.file)
    ]


def pictures_in(batch: Iterable[OpenedPhoto]) -> dict[str, IncomingPicture]:
    """By digest."""
    pictures: dict[str, IncomingPicture] = defaultdict(IncomingPicture)
    for item in batch:
        picture = pictures[item.image["digest"]]
        picture.records.append(item.record)
        faces = zip(item.record.faces, item.keys, item.measured, strict=True)
        picture.faces += [IncomingFace(item.record, *face) for face in faces]
    return pictures


class _Importer:
    def __init__(self, workspace: Workspace, request: ImportRequest, found: Survey) -> None:
        self.workspace = workspace
        self.request = request
        self.format = found.format
        self.counts: Counter[str] = Counter()
        self.change_id: int | None = None
        with workspace.read() as session:
            self.planner = Planner(session, request, found)

    def _log_entry(self, session: Session, dataset_ids: list[int]) -> int:
        """The import's one entry in the log, which its first batch begins."""
        request = self.request
        if not self.change_id:
            kind = ChangeKind.PREDICTIONS if request.made_by else ChangeKind.IMPORT
            target = f"as predictions of {request.made_by}" if request.made_by else f"into {request.name}"
            path = Path(request.path).absolute()
            source = "uploaded files" if self.workspace.is_upload(path) and path.is_dir() else path.name
            title = f"Import of {source} {target}"
            self.change_id = changes.begin_change(session, kind, title, dataset_ids, finished=False)
        if not changes.extend_change(session, self.change_id, dataset_ids):
            raise CuratorError(f"this import was undone, or '{request.name}' was deleted, while it ran")
        return self.change_id

    def _store_photos(self, session: Session, batch: list[OpenedPhoto]) -> None:
        request = self.request
        dataset = importing.ensure_dataset(session, request.name)
        change_id = self._log_entry(session, [dataset.id])
        if request.terms is not None and not request.made_by:
            edit_dataset(session, change_id, dataset.id, {"terms": request.terms.strip()})
        images = importing.ensure_images(session, [item.image for item in batch])
        pictures = pictures_in(batch)
        stored = importing.stored_photos(session, self.workspace.root, dataset, list(pictures))
        plans = [self.planner.plan(picture, *stored.get(digest, ())) for digest, picture in pictures.items()]
        storer = Storer(session, dataset.id, change_id, self.format, schemes_of(self.workspace))
        storer.store([images[digest] for digest in pictures], plans)
        for plan in plans:
            self.counts += plan.counts

    def store(self, batch: list[OpenedPhoto]) -> None:
        model = self.request.made_by
        with self.workspace.write() as session:
            if photos := without_labelled(session, batch) if model else batch:
                self._store_photos(session, photos)
            if model:
                self.counts["predictions"] += keep_predictions(session, self._log_entry(session, []), model, batch)
        self.counts["read"] += len(batch)

    def finish(self) -> int | None:
        """The change to undo, if anything changed."""
        with self.workspace.write() as session:
            return self.change_id if self.change_id and changes.finish_change(session, self.change_id) else None


def check_import(workspace: Workspace, request: ImportRequest) -> None:
    """Refuse a wrong request before anything is read."""
    check_dataset_name(request.name)
    if request.frames < 1:
        raise CuratorError(f"the number of frames to keep is at least 1, not {request.frames}")
    if request.link and (request.path.lower().endswith(".zip") or workspace.is_upload(Path(request.path))):
        raise CuratorError("a zip or an upload cannot be linked; import it as a copy, or unpack it and link the folder")


def _read_in(workspace: Workspace, request: ImportRequest, found: Survey, progress: Progress) -> _Importer:
    for name in found.schemes.keys() - schemes_of(workspace).keys():
        keep_scheme(workspace, found.schemes[name])
    if request.made_by:
        declare(workspace, request.made_by, request.terms)
    importer = _Importer(workspace, request, found)
    done = 0
    for batch in batches(replace(found.opener, link=request.link).open_all(found.photos), _BATCH):
        opened = [item for item in batch if isinstance(item, OpenedPhoto)]
        found.problems += [item for item in batch if isinstance(item, Problem)]
        found.problems += [problem for item in opened for problem in item.problems]
        if opened:
            importer.store(opened)
        done += len(batch)
        progress(done / len(found.photos), "Importing photos")
    return importer


def _held_back(workspace: Workspace) -> int:
    with workspace.read() as session:
        return importing.count_held_back(session)


def import_dataset(workspace: Workspace, request: ImportRequest, progress: Progress = silent) -> ImportResult:
    """Import labels, photos or videos. Importing twice adds nothing; bad files are listed, and the rest go in."""
    check_import(workspace, request)
    with survey(workspace, request, part(progress, 0, 0.1)) as found:
        watched = 0.85 if found.videos else 0.1
        with take_frames(workspace, request, found, part(progress, 0.1, watched)):
            result = import_found(workspace, request, found, part(progress, watched, 1))
    workspace.discard_upload(Path(request.path))
    return result


def import_found(workspace: Workspace, request: ImportRequest, found: Survey, progress: Progress) -> ImportResult:
    """Store what has been read."""
    held_back = _held_back(workspace)
    importer = _read_in(workspace, request, found, part(progress, 0, 0.93))
    stopped = [problem for problem, _ in found.stops]
    problems = sorted(found.problems, key=lambda problem: (problem not in stopped, problem.file))
    has_sound_video = bool({video.name for video in found.videos} - {problem.file for problem in problems})
    if has_sound_video and not importer.counts["images"]:
        found.notes.append("No frame was added: the dataset has these frames, or others like them.")
    if not importer.counts["read"] and not has_sound_video:
        if not problems:
            raise NothingImported(f"nothing was imported; {request.path} holds no photos")
        first, *others = problems
        more = f" (and {len(others)} more)" if others else ""
        raise NothingImported(f"nothing was imported; {first.file}: {first.cause}{more}", first.remedies)
    progress(0.93, "Looking for copies")
    copies = find_duplicates(workspace, part(progress, 0.93, 1))
    return ImportResult(
        dataset=request.name,
        format=found.format,
        schemes=sorted(found.schemes),
        working_scheme=working_scheme(workspace).name,
        **effects_of(importer.counts),
        boxes_used=found.boxes_used,
        predictions=importer.counts["predictions"],
        near_duplicates=copies,
        held_back=max(0, _held_back(workspace) - held_back),
        change=importer.finish(),
        notes=list(found.notes),
        problems=listed(problems),
    )
