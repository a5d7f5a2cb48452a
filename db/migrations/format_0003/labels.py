"""A photo records the video frame that it is."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("photos", sa.Column("video", sa.String()))
    op.add_column("photos", sa.Column("video_time", sa.Double()))
    op.add_column("photos", sa.Column("chosen_for", sa.String()))
