"""What a page, a command or a Python call hands to a workflow that can run as a job."""

from typing import ClassVar


class Request:
    """A frozen dataclass of plain values, enums and other such dataclasses, so that a job's row can store it.

    Its module imports torch only inside functions, since pages import it to build a request.
    """

    job: ClassVar[str]  # its row in `job_kinds.KINDS`
