"""A model's card: how to run it, how good it is and under what terms. It also shows which files beside it are ours."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from curator_app import __version__
from curator_app.workflows.evaluation.figures import card_scores
from curator_app.workflows.evaluation.scoring import ScoreRow
from curator_app.workflows.models.kinds import KINDS
from curator_app.workflows.models.lineage import card_terms
from curator_app.workflows.models.resolved import ResolvedModel
from db.workspace import Workspace
from landmarks.detector_boxes import MAPPINGS
from training.export.c_source import c_name
from training.export.templates import render
from training.progress import Progress, silent
from training.student import Student

_SEAL = "\n<!-- SHA-256 of the text above: {} -->\n"
# Cards of the first release had no seal and listed no files.
_FIRST_CARD = re.compile(r"# .*\n\nAn (ERT|LBF) landmark model with .* made with Landmark Curator [\d.]+:\n")
_FIRST_HEADER = re.compile(
    r"/\* A facial-landmark model exported by Landmark Curator\..*\n(.*\n){19}#endif\n",
)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def short_name(model: ResolvedModel) -> str:
    """A card travels, so it names a file without its folders."""
    return model.record.name if model.record else Path(model.name).name


def file_stem(model: ResolvedModel) -> str:
    """What its files are called in a zip of every format."""
    return re.sub(r"[^\w-]+", "_", short_name(model).removesuffix(".lcm"))


@dataclass(frozen=True)
class Card:
    """What a model's cards have in common, in whatever format it is exported."""

    model: ResolvedModel
    figures: Sequence[ScoreRow]
    notes: Sequence[str]  # on the figures
    terms: str
    detector: ResolvedModel | None = None
    detector_terms: str = ""

    @classmethod
    def of(
        cls, workspace: Workspace, model: ResolvedModel, detector: ResolvedModel | None, progress: Progress
    ) -> "Card":
        figures, notes = card_scores(workspace, model, progress) if KINDS[model.kind].load else ([], [])
        detector_terms = card_terms(workspace, detector) if detector else ""
        return cls(model, figures, notes, card_terms(workspace, model), detector, detector_terms)

    def text(self, usage: str, file: Path, files: Sequence[Path] = ()) -> str:
        """`usage` names the part of `usage.md.jinja` that says how to run `file`."""
        loaded = self.model.load() if KINDS[self.model.kind].load else None
        return render(
            "card.md.jinja",
            name=short_name(self.model),
            kind=KINDS[self.model.kind].title,
            version=__version__,
            scheme=loaded.scheme if loaded else None,
            student=loaded if isinstance(loaded, Student) else None,
            usage=usage,
            file=file.name,
            c_name=c_name(file),
            boxes=MAPPINGS,
            figures=self.figures,
            notes=self.notes,
            terms=self.terms,
            detector=short_name(self.detector) if self.detector else None,
            detector_terms=self.detector_terms,
            files=[(path.name, path.stat().st_size, _digest(path.read_bytes())) for path in files],
        )

    def write(self, path: Path, usage: str, files: Sequence[Path]) -> Path:
        content = self.text(usage, files[0], files).encode()
        path.write_bytes(content + _SEAL.format(_digest(content)).encode())
        return path


def native_usage(model: ResolvedModel) -> str:
    return "native" if model.is_student else str(model.kind)


def card_text(workspace: Workspace, model: ResolvedModel, progress: Progress = silent) -> str:
    """The card of the model's own file, in Markdown."""
    file = Path(f"{file_stem(model)}.lcm")
    return Card.of(workspace, model, None, progress).text(native_usage(model), file)


def we_wrote(file: Path, card: Path) -> bool:
    """Whether a file is a card, or is listed in this card, and has not been changed since."""
    if not card.is_file() or not file.is_file():
        return False
    text = card.read_text("utf-8", errors="replace")
    if _FIRST_CARD.match(text):
        return file == card or bool(_FIRST_HEADER.fullmatch(file.read_text("utf-8", errors="replace")))
    if file != card:
        return _digest(file.read_bytes()) in text
    above = text[: -len(_SEAL.format(_digest(b"")))]
    return text == above + _SEAL.format(_digest(above.encode()))
