"""A model's card: how to run it, how good it is and under what terms. It also shows which files beside it are ours."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from curator_app import __version__
from curator_app.wording import scores as wording
from curator_app.workflows.evaluation.evaluating import EvaluationTask
from curator_app.workflows.evaluation.recorded import validation_scores
from curator_app.workflows.evaluation.scoring import ScoreRow
from curator_app.workflows.models import registry
from curator_app.workflows.models.kinds import KINDS
from curator_app.workflows.models.lineage import card_terms
from curator_app.workflows.models.resolved import ResolvedModel
from curator_app.workflows.shipping.formats import formats_of
from db.workspace import Workspace
from labeling import is_yunet
from labeling.pipeline import face_landmarks
from landmarks import detector_boxes
from landmarks.errors import CuratorError
from landmarks.vocabulary import ModelKind
from training.cnn import settings as cnn_settings
from training.export import NATIVE, ExportFormat
from training.export.c_source import c_name
from training.export.templates import render
from training.progress import Progress, silent
from training.student import Student

_SEAL = "\n<!-- SHA-256 of the text above: {} -->\n"
_YUNET_TERMS = (
    "It is YuNet, by Wu, Peng and Yu (2023), from the file that was given for this export. Its authors' licence "
    "applies. Nothing of Landmark Curator's own detector is in this folder."
)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _titled(split: str, rows: list[ScoreRow]) -> list[ScoreRow]:
    return [{**row, "name": f"{split}: {row['name']}"} for row in wording.without_repeats(rows)]


class CardScores(NamedTuple):
    rows: list[ScoreRow]
    notes: list[str]  # what was left out, and what may flatter the model


def card_scores(workspace: Workspace, model: ResolvedModel, progress: Progress = silent) -> CardScores:
    """On today's test faces, less any that it trained on, and on the validation faces of when it was trained."""
    validation = _titled("validation", validation_scores(model.record) if model.record else [])
    try:
        (tested,) = EvaluationTask.of(workspace, [model]).run(progress=progress)
    except CuratorError:
        return CardScores(validation, [])  # no test faces that it can be scored on
    rows = _titled("test", tested.scored.table(tested.task.faces.sets))
    return CardScores(rows + validation, wording.notes(tested.caveats, {model.name: tested.overall}))


def short_name(model: ResolvedModel) -> str:
    """A card travels, so it names a file without its folders."""
    return model.record.name if model.record else Path(model.name).name


def file_stem(model: ResolvedModel) -> str:
    """What its files are called in a zip of every format."""
    return re.sub(r"[^\w-]+", "_", short_name(model).removesuffix(".lcm"))


@dataclass(frozen=True)
class ShippedDetector:
    """The detector that goes into an ONNX folder."""

    name: str
    file: Path
    terms: str

    @classmethod
    def named(cls, workspace: Workspace, name: str) -> "ShippedDetector":
        """One of ours by its name or its file, or YuNet's file or folder."""
        from labeling.detector import detector_file

        file = detector_file(registry.detector_path(workspace, name))
        if is_yunet(file):
            return cls(file.name, file, _YUNET_TERMS)
        model = registry.resolve(workspace, name, ModelKind.DETECTOR)
        return cls(short_name(model), file, card_terms(workspace, model))


@dataclass(frozen=True)
class Card:
    """What a model's cards have in common, in whatever format it is exported."""

    model: ResolvedModel
    figures: Sequence[ScoreRow]
    notes: Sequence[str]  # on the figures
    terms: str

    @classmethod
    def of(cls, workspace: Workspace, model: ResolvedModel, progress: Progress) -> "Card":
        """Gather a model's terms and, if it can be run on faces, its scores."""
        figures, notes = card_scores(workspace, model, progress) if KINDS[model.kind].load else ([], [])
        return cls(model, figures, notes, card_terms(workspace, model))

    def text(
        self, usages: Mapping[str, Path], files: Sequence[Path] = (), detector: ShippedDetector | None = None
    ) -> str:
        """`usages` maps parts of `usage.md.jinja` to the file that each says how to run."""
        loaded = self.model.load() if KINDS[self.model.kind].load else None
        return render(
            "card.md.jinja",
            name=short_name(self.model),
            kind=KINDS[self.model.kind].title,
            version=__version__,
            scheme=loaded.scheme if loaded else None,
            student=loaded if isinstance(loaded, Student) else None,
            seed=self.model.info.get("settings", {}).get("seed"),
            usages=[(usage, file.name, c_name(file)) for usage, file in usages.items()],
            boxes=detector_boxes,
            cnn=cnn_settings,
            pipeline=face_landmarks,
            figures=self.figures,
            notes=self.notes,
            terms=self.terms,
            detector=detector.name if detector else None,
            detector_terms=detector.terms if detector else None,
            files=[(path.name, path.stat().st_size, _digest(path.read_bytes())) for path in files],
        )

    def write(self, path: Path, usage: str, files: Sequence[Path], detector: ShippedDetector | None = None) -> Path:
        """Write the card of these exported files, followed by a digest of its text, and return `path`."""
        content = self.text({usage: files[0]}, files, detector).encode()
        path.write_bytes(content + _SEAL.format(_digest(content)).encode())
        return path


def usage_of(model: ResolvedModel, format: ExportFormat) -> str:
    """The part of `usage.md.jinja` for a model in a format."""
    return str(model.kind) if format is NATIVE and not model.is_student else format.name


def card_text(workspace: Workspace, model: ResolvedModel, progress: Progress = silent) -> str:
    """The model's card in Markdown, with an example for each of its formats."""
    stem = file_stem(model)
    usages = {usage_of(model, format): Path(stem + format.suffixes[0]) for format in formats_of(model) or [NATIVE]}
    return Card.of(workspace, model, progress).text(usages)


def we_wrote(file: Path, card: Path) -> bool:
    """Whether a file is a card, or is listed in this card, and has not been changed since."""
    if not card.is_file() or not file.is_file():
        return False
    text = card.read_text("utf-8", errors="replace")
    if file != card:
        return _digest(file.read_bytes()) in text
    above = text[: -len(_SEAL.format(_digest(b"")))]
    return text == above + _SEAL.format(_digest(above.encode()))
