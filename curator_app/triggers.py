"""Starting the jobs that no one asks for. One thread asks each kind's trigger what is due."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NoReturn

from curator_app import jobs
from curator_app.job_kinds import KINDS, function_at
from db.workspace import Workspace
from landmarks.errors import CuratorError, describe

_POLL_SECONDS = 2
_worker = ThreadPoolExecutor(1, "triggers")
_latest: dict[tuple[Workspace, str], Future[None]] = {}


def start_due(workspace: Workspace, kind: str) -> None:
    """Submit the requests that are due, less those that have just failed or been cancelled."""
    try:
        for request in function_at(str(KINDS[kind].trigger))(workspace):
            if not jobs.resting_until(workspace, request):
                jobs.submit(workspace, request)
    except (CuratorError, OSError) as error:  # the next check tries again
        logging.getLogger(__name__).warning("%s could not start: %s", KINDS[kind].title, describe(error))


def check(workspace: Workspace, *kinds: str) -> None:
    """Have `start_due` run soon. This returns at once, and a check that is still waiting serves for this one too."""
    for kind in kinds:
        latest = _latest.get((workspace, kind))
        if not latest or latest.running() or latest.done():
            latest = _latest[workspace, kind] = _worker.submit(start_due, workspace, kind)
            latest.add_done_callback(Future.result)  # which logs an unexpected error


def poll(workspace: Workspace) -> NoReturn:
    """For a thread of the running app."""
    while True:
        check(workspace, *(name for name, kind in KINDS.items() if kind.is_polled))
        time.sleep(_POLL_SECONDS)
