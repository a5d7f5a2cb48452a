"""Failed tries to sign in are counted by name, also for names that no account has."""

import hashlib
import time

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    tries = op.create_table(
        "sign_in_tries",
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("locked_until", sa.Double(), nullable=False),
    )
    op.create_index("ix_sign_in_tries_locked_until", "sign_in_tries", ["locked_until"])
    failing = op.get_bind().execute(sa.text("SELECT name, failures, locked_until FROM accounts WHERE failures > 0"))
    for name, failures, locked_until in failing.all():
        digest = hashlib.sha256(name.encode()).hexdigest()
        op.execute(tries.insert().values(digest=digest, failures=failures, locked_until=locked_until or time.time()))
    op.drop_column("accounts", "failures")
    op.drop_column("accounts", "locked_until")
