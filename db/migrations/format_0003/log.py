"""Every change is an entry in one log."""


def upgrade() -> None:
    pass
