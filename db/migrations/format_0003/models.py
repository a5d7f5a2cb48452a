"""Models are referred to by id."""


def upgrade() -> None:
    pass
