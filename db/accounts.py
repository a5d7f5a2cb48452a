"""Accounts and their sign-ins."""

import time
from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from db.store import digest_of
from db.tables.reviews import Account, SignIn, SignInTries

_TRIES_KEPT_SECONDS = 24 * 3600


def named(session: Session, name: str) -> Account | None:
    """The account of this name, if there is one."""
    return session.scalar(select(Account).where(Account.name == name))


def by_name(session: Session) -> Sequence[Account]:
    """Every account, in order of name."""
    return session.scalars(select(Account).order_by(Account.name)).all()


def tries_of(session: Session, name: str) -> SignInTries:
    """The row of a name's failed tries, which is made if there is none. Rows are dropped after a quiet day."""
    session.execute(delete(SignInTries).where(SignInTries.locked_until < time.time() - _TRIES_KEPT_SECONDS))
    digest = digest_of(name.encode())
    tries = session.get(SignInTries, digest) or SignInTries(digest=digest, failures=0, locked_until=0)
    session.add(tries)
    return tries


def forget_tries(session: Session, name: str) -> None:
    """Let a name be tried again at once."""
    session.execute(delete(SignInTries).where(SignInTries.digest == digest_of(name.encode())))


def signed_in(session: Session, digest: str) -> Account | None:
    """The account whose cookie has this digest, unless that has expired."""
    return session.scalar(select(Account).join(SignIn).where(SignIn.digest == digest, SignIn.expires_at > time.time()))


def add_sign_in(session: Session, account: Account, digest: str, seconds: float) -> None:
    """Store a cookie's digest for so many seconds, and drop the expired ones."""
    session.execute(delete(SignIn).where(SignIn.expires_at < time.time()))
    session.add(SignIn(digest=digest, account_id=account.id, expires_at=time.time() + seconds))


def end_sign_in(session: Session, digest: str) -> None:
    """Delete the sign-in whose token has this digest."""
    session.execute(delete(SignIn).where(SignIn.digest == digest))


def end_sign_ins(session: Session, account: Account) -> None:
    """Sign an account out of every browser."""
    session.execute(delete(SignIn).where(SignIn.account_id == account.id))
