"""What to import, and how to read it."""

from dataclasses import dataclass, field

from curator_app.workflows.request import Request
from labeling.frames import DEFAULT_FRAMES
from landmarks.vocabulary import Split


@dataclass(frozen=True)
class ImportRequest(Request):
    job = "import"

    path: str
    name: str
    format: str | None = None
    split: Split | None = None
    domain: str | None = None
    boxes: str | None = None
    scheme: str | None = None
    link: bool = False
    subject: str | None = None
    made_by: str | None = None  # the model whose predictions these labels are
    read_as: str | None = None  # as `labeling.formats.readings.ReadAs` parses it, in place of the check
    terms: str | None = None  # the dataset's terms of use, or that model's
    frames: int = DEFAULT_FRAMES  # the most that are kept of all its videos
    more_paths: list[str] = field(default_factory=list)  # further videos or unlabelled photos, or folders of them
