"""Accounts for a team's server, and signing in and out."""

import secrets
import time
from dataclasses import dataclass

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from db import accounts, queues
from db.store import digest_of
from db.tables.reviews import Account
from db.workspace import Workspace
from landmarks.errors import CuratorError
from landmarks.vocabulary import Word

SIGNED_IN_SECONDS = 7 * 24 * 3600
MIN_PASSWORD = 10
_FREE_TRIES = 3
_LONGEST_WAIT = 900  # seconds
_hasher = PasswordHasher()


class UserRole(Word):
    REVIEWER = "reviewer"
    ADMINISTRATOR = "administrator"


@dataclass(frozen=True)
class User:
    name: str
    is_admin: bool


def set_account(workspace: Workspace, name: str, password: str, role: str | None = None) -> UserRole:
    """Make an account, or change its password, which signs it out everywhere. Its role changes only if one is given."""
    if not name.strip() or not name.isprintable():
        raise CuratorError("an account needs a printable name")
    if len(password) < MIN_PASSWORD:
        raise CuratorError(f"a password needs at least {MIN_PASSWORD} characters")
    hashed = _hasher.hash(password)
    with workspace.write() as session:
        account = accounts.named(session, name) or Account(name=name, role=UserRole.REVIEWER)
        account.password = hashed
        account.role = UserRole(role or account.role)
        accounts.forget_tries(session, name)
        session.add(account)
        session.flush()
        accounts.end_sign_ins(session, account)
    return UserRole(account.role)


def remove_account(workspace: Workspace, name: str) -> None:
    """The faces that it holds in sessions are freed. Its verdicts and edits stay."""
    with workspace.write() as session:
        if not (account := accounts.named(session, name)):
            raise CuratorError(f"there is no account '{name}'")
        queues.release(session, name)
        session.delete(account)


def list_accounts(workspace: Workspace) -> list[Account]:
    """Every account, in order of name."""
    with workspace.read() as session:
        return list(accounts.by_name(session))


def _count_try(workspace: Workspace, name: str) -> Account | None:
    """Counted before the password is checked, so that tries made side by side are slowed too.

    An unknown name is treated alike, or the wait would tell which names have accounts.
    """
    with workspace.write() as session:
        tries = accounts.tries_of(session, name)
        if (wait := tries.locked_until - time.time()) > 0:
            raise CuratorError(f"Too many tries. Wait {wait + 1:.0f} seconds.")
        tries.failures += 1
        over = tries.failures - _FREE_TRIES
        tries.locked_until = time.time() + (min(2 ** (over + 1), _LONGEST_WAIT) if over >= 0 else 0)
        return accounts.named(session, name)


def _is_right(account: Account | None, password: str) -> bool:
    if not account:
        _hasher.hash(password)  # an unknown name takes as long to refuse as a wrong password
        return False
    try:
        return _hasher.verify(account.password, password)
    except VerificationError:
        return False


def sign_in(workspace: Workspace, name: str, password: str) -> str:
    """Returns the new sign-in's secret. After a few failures, each try has to wait twice as long as the last."""
    tried = _count_try(workspace, name)
    if _is_right(tried, password):
        with workspace.write() as session:
            account = accounts.named(session, name)
            if account and tried and account.password == tried.password:  # it may have been changed meanwhile
                secret = secrets.token_urlsafe(32)
                accounts.forget_tries(session, name)
                accounts.add_sign_in(session, account, digest_of(secret.encode()), SIGNED_IN_SECONDS)
                return secret
    raise CuratorError("The name or the password is wrong.")


def signed_in(workspace: Workspace, secret: str) -> User | None:
    """The user whose cookie holds this secret, if they are still signed in."""
    with workspace.read() as session:
        account = accounts.signed_in(session, digest_of(secret.encode()))
        return User(account.name, account.role == UserRole.ADMINISTRATOR) if account else None


def sign_out(workspace: Workspace, secret: str) -> None:
    """End a sign-in, and let others have the faces that its person holds."""
    digest = digest_of(secret.encode())
    with workspace.write() as session:
        if account := accounts.signed_in(session, digest):
            queues.release(session, account.name)
        accounts.end_sign_in(session, digest)
