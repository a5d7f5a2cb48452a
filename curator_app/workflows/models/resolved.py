"""One model, however it was named."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from curator_app.workflows.models.kinds import KINDS, Loader, library_of
from db.tables.models import Model
from landmarks.errors import CuratorError
from landmarks.schemes import Scheme
from landmarks.vocabulary import ModelKind
from training.library_models import LibraryModel
from training.model_file import read_header, weights_digest
from training.predictor import Predictor

NETWORK = "network"  # in a teacher's header: the key of the teacher whose network it shares
_KEPT_LOADED = 4  # a comparison's two models, a teacher and one more


def file_version(path: Path) -> str:
    """Changes when the file does."""
    if not path.is_file():
        raise CuratorError(f"there is no model file at {path}")
    stat = path.stat()
    return f"{stat.st_size}-{stat.st_mtime_ns}"


@lru_cache(_KEPT_LOADED)
def _loaded(load: Loader, path: Path, version: str) -> Predictor:
    return load(path)


@lru_cache(1024)
def _digest(path: Path, version: str) -> str:
    if not library_of(path):
        return weights_digest(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class ResolvedModel:
    """It holds no connection, so it can be sent to a worker process."""

    name: str  # its name in the workspace, a shipped model's name, or its file's path
    kind: ModelKind
    file: Path | None  # None for an outside model, and for one whose file is not here
    record: Model | None = None  # the workspace's row for it, also when it was given as an exported file
    known_header: dict[str, Any] = field(default_factory=dict, repr=False)  # of the model that a file was found to be
    id: int | None = None  # of its row, which need not be one of the workspace's own
    known_digest: str = ""

    @classmethod
    def of_file(cls, path: Path, name: str | None = None) -> "ResolvedModel":
        """Its kind comes from the file's suffix or its header. Without a `name`, it goes by its path."""
        if library := library_of(path):
            return cls(name or str(path), library.kind, path)
        header = read_header(path)
        kind = header["info"]["settings"]["method"] if header["kind"] == "student" else header["kind"]
        if kind not in KINDS:
            raise CuratorError(f"{path} holds a {kind}, which is not a model")
        return cls(name or str(path), ModelKind(kind), path)

    @property
    def path(self) -> Path:
        """Its file, for what cannot be done without one."""
        if not self.file:
            raise CuratorError(f"'{self.name}' is an outside model: only its imported predictions are here")
        return self.file

    @property
    def is_student(self) -> bool:
        """Whether it is one of our students in our own format."""
        return KINDS[self.kind].is_student and not library_of(self.path)

    @property
    def digest(self) -> str:
        """Of its weights, so the same for every copy of it."""
        return _digest(self.file, file_version(self.file)) if self.file else self.known_digest or f"model {self.id}"

    @cached_property
    def info(self) -> dict[str, Any]:
        """Its header. Another library's file has one only if it was exported from this workspace."""
        return self.known_header | (read_header(self.file)["info"] if self.file and not library_of(self.file) else {})

    @property
    def megabytes(self) -> float | None:
        """Its file's size; None without one."""
        return self.file.stat().st_size / 1e6 if self.file and self.file.exists() else None

    def load(self) -> Predictor:
        """The model, ready to predict. The last few stay loaded."""
        library = library_of(self.path)
        if not (load := library.load if library else KINDS[self.kind].load):
            raise CuratorError(f"'{self.name}' is a {KINDS[self.kind].title}, which places no points")
        model = _loaded(load, self.path, file_version(self.path))
        if isinstance(model, LibraryModel) and "scheme" in self.info:
            return model.in_scheme(Scheme(**self.info["scheme"]))
        return model
