"""Format 0001 kept thumbnails in `cache`, which may be the user's folder. A deleted face must leave none behind."""

import hashlib

import sqlalchemy as sa
from alembic import op

_BOXES = sa.text(
    "SELECT digest, faces.box, annotations.box AS label_box FROM faces JOIN images ON images.id = image_id "
    "LEFT JOIN annotations ON face_id = faces.id"
).columns(box=sa.JSON, label_box=sa.JSON)


def upgrade() -> None:
    """A name that is made from a face shows that a file is ours."""
    config = op.get_context().config
    root = config and config.attributes.get("root")
    if not root or not (folder := root / "cache" / "thumbnails").is_dir():
        return
    for face in op.get_bind().execute(_BOXES):
        for box in (face.box, face.label_box):
            name = hashlib.sha256(f"{face.digest}{box}".encode()).hexdigest()[:24]
            (folder / name[:2] / name).unlink(missing_ok=True)
