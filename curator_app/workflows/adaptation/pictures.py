"""Held-out faces before and after adapting."""

from pathlib import Path

import numpy as np

from curator_app.workflows.evaluation.paired import PairedResults
from curator_app.workflows.pictures import drawn
from db.workspace import Workspace
from landmarks.files import write_whole
from landmarks.images import decode_picture, encode_image

_EXAMPLES = 4
_SIDE = 220  # pixels


def before_and_after(workspace: Workspace, paired: PairedResults) -> Path | None:
    """A JPEG of the faces that gained most: the first model's points in the upper row, and the second's in the lower.

    It lies among the downloads, so it goes when those faces are deleted.
    """
    columns = []
    for index in paired.most_improved()[:_EXAMPLES]:
        row = paired.rows[index]
        image = row.image.pixels()
        tiles = [drawn(image, row.box, [scored.shape(index)], _SIDE) for scored in (paired.first, paired.second)]
        columns.append(np.vstack([decode_picture(tile).pixels for tile in tiles]))
    if not columns:
        return None
    path = workspace.download_path("before-and-after.jpg", [paired.rows[0].dataset_id])
    write_whole(path, encode_image(np.hstack(columns)))
    return path
