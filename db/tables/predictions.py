"""What outside models predicted. A prediction is never a label: it is kept to be scored against one."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from db.tables.base import Row, owner


class OutsidePrediction(Row):
    __tablename__ = "outside_predictions"
    __table_args__ = (Index(None, "model_id", "image_id"),)
    model_id: Mapped[int] = owner("models", index=False)
    image_id: Mapped[int] = owner("images")
    change_id: Mapped[int | None] = mapped_column(index=True)  # a picture's latest import is the one that counts
    scheme: Mapped[str | None]
    points: Mapped[bytes | None]  # (L, 2) float32; null where the model was given the picture and found no face
