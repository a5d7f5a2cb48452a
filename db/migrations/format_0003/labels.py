"""A label is one value."""


def upgrade() -> None:
    pass
