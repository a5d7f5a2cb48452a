"""What every table shares."""

import time
from typing import Any, ClassVar

from sqlalchemy import JSON, Dialect, Double, ForeignKey, MetaData, String, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from landmarks.vocabulary import ModelKind, Source, Split, Verdict, Word


class Words(TypeDecorator[Word]):
    """Plain text in the database, and a member of its enum in Python."""

    impl = String
    cache_ok = True

    def __init__(self, words: type[Word]) -> None:
        super().__init__()
        self.words = words

    def process_result_value(self, value: str | None, dialect: Dialect) -> Word | None:
        return None if value is None else self.words(value)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        dict[str, Any]: JSON,
        list[Any]: JSON(none_as_null=True),
        float: Double,
        **{words: Words(words) for words in (Split, Source, Verdict, ModelKind)},
    }


class Row(Base):
    """Its id is never used again: a migration makes each such table with `sqlite_autoincrement`."""

    __abstract__ = True
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


class Dated(Row):
    __abstract__ = True
    created_at: Mapped[float] = mapped_column(default=time.time)


def owner(table: str, index: bool = True, primary_key: bool = False) -> Any:
    """A foreign key to `table`, whose row is deleted with the row that it points to."""
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=index, primary_key=primary_key)
