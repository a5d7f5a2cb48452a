"""Exporting a model with its card. Only files that the user named, or that we wrote, are replaced."""

import filecmp
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, cast

from curator_app.workflows.models import recognising, registry
from curator_app.workflows.models.outputs import check_writable, place_together
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.request import Request
from curator_app.workflows.shipping.cards import Card, ShippedDetector, file_stem, short_name, usage_of, we_wrote
from curator_app.workflows.shipping.formats import formats_of, refusal_of
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.files import expanded, write_whole
from landmarks.wording import joined
from training.export import EVERYTHING, FORMATS, NATIVE, ExportFormat, export_student, format_named
from training.model_file import add_to_info
from training.progress import Progress, silent
from training.student import Student

_FOLDER_CARD = "card.md"
_IN_SOME_FOLDERS = ("detector_plain.onnx", "detector_licence.txt", "student_plain.onnx")
# A name that ends so promises a format that we never write.
_FOREIGN_SUFFIXES = (".tflite", ".pt", ".pth", ".pb", ".h5", ".mlmodel", ".mlpackage", ".ort", ".task", ".npz", ".pkl")


@dataclass(frozen=True)
class ShipRequest(Request):
    job = "export model"

    name: str
    format: str | None  # a name in `FORMATS`, or `EVERYTHING`; None for the one that `out`'s suffix promises
    out: str
    detector: str = "detector"  # the one that goes into an ONNX folder: one of ours, or YuNet's file


class ShipResult(TypedDict):
    model: str
    format: str
    files: list[str]


def _promised_by(out: Path) -> str | None:
    """The format that a reader would expect under this name."""
    name = out.name.lower()
    promises = {suffix: format.name for format in FORMATS.values() for suffix in format.suffixes}
    promises |= {".zip": EVERYTHING} | {suffix: suffix[1:] for suffix in _FOREIGN_SUFFIXES}
    return next((format for suffix, format in promises.items() if name.endswith(suffix)), None)


def _checked_format(model: ResolvedModel, asked: str | None, out: Path) -> str:
    promised = _promised_by(out)
    name = asked or promised or NATIVE.name
    format = NATIVE if name == EVERYTHING else format_named(name)
    if refusal := refusal_of(model, format):
        raise CuratorError(refusal)
    if format.is_pipeline:
        if promised or out.is_file():
            raise CuratorError(f"{name} is written as a folder; choose the format {name}, and name a folder")
        return name
    if promised not in (None, name):
        usual = ".zip" if name == EVERYTHING else format.suffixes[0]
        raise CuratorError(f"the name {out.name} promises {promised}, but the format is {name}; end it in {usual}")
    check_writable(out)
    return name


def _model_files(workspace: Workspace, model: ResolvedModel, format: ExportFormat, path: Path) -> list[Path]:
    if format is NATIVE:
        write_whole(path, model.path.read_bytes())
        add_to_info(path, recognising.training_header(workspace, model))
        return [path]
    if model.is_student:
        return export_student(cast(Student, model.load()), format.name, path)
    from labeling.pipeline import teacher_graph
    from labeling.teacher import Teacher

    return teacher_graph.write(cast(Teacher, model.load()), path)


def _write(workspace: Workspace, card: Card, detector: ShippedDetector, format: ExportFormat, path: Path) -> list[Path]:
    """One format's files at a path in a scratch folder, with the card last."""
    files = _model_files(workspace, card.model, format, path)
    usage = usage_of(card.model, format)
    if not format.is_pipeline:
        return [*files, card.write(path.with_name(f"{path.name}.md"), usage, files)]
    from labeling.pipeline.exporting import add_pipeline

    files += add_pipeline(path, detector.file)
    return [*files, card.write(path / _FOLDER_CARD, usage, files, detector)]


def _write_everything(workspace: Workspace, card: Card, detector: ShippedDetector, scratch: Path) -> Path:
    """A zip with a folder for each format that the model has."""
    stem = file_stem(card.model)
    for format in formats_of(card.model):
        folder = scratch / "formats" / format.name
        folder.mkdir(parents=True)
        _write(
            workspace, card, detector, format, folder if format.is_pipeline else folder / (stem + format.suffixes[0])
        )
    return Path(shutil.make_archive(str(scratch / "all"), "zip", scratch / "formats"))


def _check_ours(made: dict[Path, Path], named: Path) -> None:
    """`made` maps each place to its new file, and ends with the card."""
    card = list(made)[-1]
    in_the_way = [
        str(place)
        for place, file in made.items()
        if place != named
        and (place.exists() or place.is_symlink())
        and not (we_wrote(place, card) or (place.is_file() and filecmp.cmp(place, file, shallow=False)))
    ]
    if in_the_way:
        raise CuratorError(
            f"nothing was written, because that would replace {joined(in_the_way)}, which an export did not write or "
            "which has been changed since; move that away, or export to another place"
        )


def export_model(workspace: Workspace, request: ShipRequest, progress: Progress = silent) -> ShipResult:
    """Write the model and its card. Nothing is written unless every file can be."""
    model = registry.resolve(workspace, request.name)
    out = expanded(request.out).absolute()
    name = _checked_format(model, request.format, out)
    detector = ShippedDetector.named(workspace, request.detector)
    card = Card.of(workspace, model, progress)
    progress(0.9, "Writing the files")
    with workspace.scratch() as scratch:
        if name == EVERYTHING:
            made = {out: _write_everything(workspace, card, detector, scratch)}
        else:
            files = _write(workspace, card, detector, FORMATS[name], scratch / (out.name or "model"))
            folder = out if FORMATS[name].is_pipeline else out.parent
            made = {folder / file.name: file for file in files}
        _check_ours(made, out)
        # An earlier export's files would keep their terms in a folder whose card no longer states them.
        earlier = [out / file for file in _IN_SOME_FOLDERS if we_wrote(out / file, out / _FOLDER_CARD)]
        place_together(made)
    for file in set(earlier) - set(made):
        file.unlink()
    return ShipResult(model=short_name(model), format=name, files=list(map(str, made)))
