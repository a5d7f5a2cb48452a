"""The demonstration: adapting the shipped network to made-up photos from an unusual camera."""

from dataclasses import dataclass

import numpy as np

from curator_app.workflows.adaptation.adapting import AdaptRequest, AdaptResult, adapt
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.demonstration import NAME
from curator_app.workflows.models.demonstration import reserve_dataset
from curator_app.workflows.request import Request
from db.workspace import Workspace
from landmarks.files import write_whole
from landmarks.images import encode_image
from training.progress import Progress, part, silent

_PHOTOS = 80
_TERMS = "made from public-domain portraits"


@dataclass(frozen=True)
class SampleRequest(Request):
    job = "sample"


def run_sample(workspace: Workspace, request: SampleRequest, progress: Progress = silent) -> AdaptResult:
    """Make the footage, and adapt to it as to any other."""
    from curator_app.workflows.demonstration.camera import filmed
    from curator_app.workflows.demonstration.portraits import made_up_face

    reserve_dataset(workspace, NAME)
    rng = np.random.default_rng(0)
    with workspace.scratch() as folder:
        for index in range(_PHOTOS):
            progress(0.05 * index / _PHOTOS, "Making the footage")
            write_whole(folder / f"frame-{index:02}.jpg", encode_image(filmed(made_up_face(rng), rng)))
        import_dataset(
            workspace, ImportRequest(str(folder), NAME, domain=NAME, terms=_TERMS), part(progress, 0.05, 0.1)
        )
    return adapt(workspace, AdaptRequest([], NAME), part(progress, 0.1, 1))
