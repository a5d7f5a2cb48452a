"""Earlier releases grouped copies by hashes alone, so each group is looked at again, with its pixels."""

from alembic import op

_DOUBTED = "SELECT id FROM images WHERE copy_group IS NOT NULL"


def upgrade() -> None:
    """Faces stay held back until the next search for copies, which comes before any use of the splits."""
    op.execute(f"UPDATE faces SET compared = FALSE WHERE image_id IN ({_DOUBTED})")
    op.execute("UPDATE images SET compared = FALSE, copy_group = NULL WHERE copy_group IS NOT NULL")
    op.execute("UPDATE images SET compared = FALSE WHERE id IN (SELECT image_id FROM photos WHERE name LIKE '%.rf.%')")
