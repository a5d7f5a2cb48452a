"""Make the hashes by which the shipped models' training pictures are recognised. Run it when their data changes."""

import tempfile
from pathlib import Path

from benchmarks.common import DATA
from curator_app.workflows.datasets.duplicates import fingerprints
from curator_app.workflows.datasets.import_request import ImportRequest
from curator_app.workflows.datasets.importing import import_dataset
from curator_app.workflows.labels.labelling import LabelRequest, label
from curator_app.workflows.models.recognising import SHIPPED_PICTURES
from db.copies import members
from db.tables.faces import Photo
from db.tally import dataset_ids
from db.workspace import Workspace
from landmarks.vocabulary import Split
from training.model_file import ModelFile, write_model

FOLDERS = {"300w": "300w", "aflw": "aflw/train", "pointing04": "pitch/pool"}


def main() -> None:
    for name, folder in FOLDERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            workspace = Workspace(Path(scratch) / "workspace")
            import_dataset(workspace, ImportRequest(str(DATA / folder), name))
            label(workspace, LabelRequest())  # a bare photo is known by its face too
            with workspace.read() as session:
                photos = members(session, Photo.dataset_id, dataset_ids(session, [name]))
            # Validation faces too: another import may set other faces aside, and these served to choose the settings.
            hashes = fingerprints(workspace, [photo.image_id for photo in photos if photo.split != Split.TEST])
            workspace.engine.dispose()
        hashes["subjects"] = hashes["subjects"][:0]  # a user's own person01 is somebody else
        write_model(SHIPPED_PICTURES / f"{name}.lcm", ModelFile("fingerprints", hashes, {}))
        print(name, {kind: len(own) for kind, own in hashes.items()}, flush=True)


if __name__ == "__main__":
    main()
