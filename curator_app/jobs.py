"""Jobs: a workflow with a row in the database, a log, and a lock that its worker holds while it lives."""

import _thread
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypedDict, get_type_hints

import msgspec
from filelock import FileLock, Timeout

from curator_app.job_kinds import KINDS, function_at
from curator_app.job_names import named_ids, parameters_today
from curator_app.workflows.request import Request
from db.jobs import active_jobs, add_job, fail_if_active, newest_jobs, update_job
from db.tables.jobs import ACTIVE as ACTIVE
from db.tables.jobs import Job, JobState
from db.workspace import Workspace
from landmarks.errors import CuratorError, describe
from training.progress import Progress, silent

_WAITING = "Waiting for an earlier job"
_START_SECONDS = 30  # that a new worker has for taking its lock
_REST_SECONDS = 600  # before a request that failed or was cancelled starts by itself again
_SEARCHED = 50  # of the latest jobs of a kind
_BEAT_SECONDS = 0.4  # between a job's reports to the database


class JobSummary(TypedDict):
    job: int
    kind: str
    state: JobState
    progress: float
    message: str


def log_path(workspace: Workspace, job_id: int) -> Path:
    """The file that has its messages, and its traceback if it failed."""
    return workspace.folder("jobs") / f"{job_id}.log"


def _log(workspace: Workspace, job_id: int, text: str) -> None:
    with log_path(workspace, job_id).open("a", encoding="utf-8", errors="replace") as log:
        print(text, file=log)


def _lock(workspace: Workspace, name: int | str) -> FileLock:
    return FileLock(workspace.folder("jobs") / f"{name}.lock")


def _set(workspace: Workspace, job_id: int, **columns: object) -> None:
    with workspace.write() as session:
        update_job(session, job_id, **columns)


def _parameters(request: Request) -> dict[str, Any]:
    """As JSON. A Python caller may give a `Path` for any path."""
    parameters: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(request, enc_hook=os.fspath))
    return parameters


def _request(kind: str, parameters: dict[str, Any]) -> Request:
    try:
        request: Request = msgspec.convert(parameters, get_type_hints(function_at(KINDS[kind].workflow))["request"])
    except msgspec.ValidationError as error:
        raise CuratorError(f"cannot {kind}: {str(error).replace('$.', '')}") from error
    return request


def request_of(job: Job) -> Request:
    """The request as it was made."""
    return _request(job.kind, job.parameters)


def request_today(workspace: Workspace, job: Job) -> Request:
    """The request to run, or to run again, on the same models and datasets whatever they are called now."""
    with workspace.read() as session:
        return _request(job.kind, parameters_today(session, job))


def still_named(workspace: Workspace, found: list[Job]) -> list[Job]:
    """Those whose names mean what they meant then, so that a page may show their results under those names."""
    with workspace.read() as session:
        return [job for job in found if job.named_ids and job.named_ids == named_ids(session, job.kind, job.parameters)]


def create(workspace: Workspace, request: Request) -> int:
    """Add a job's row, and return its id."""
    parameters = _parameters(request)
    with workspace.write() as session:
        return add_job(session, request.job, parameters, named_ids(session, request.job, parameters))


def start_worker(workspace: Workspace, job_id: int) -> None:
    """Start the process that runs a job, with its output in the job's log."""
    with log_path(workspace, job_id).open("a") as log:
        command = [sys.executable, "-P", "-m", "curator_app", "-w", str(workspace.root), "jobs", "work", str(job_id)]
        worker = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    threading.Thread(target=worker.wait, daemon=True).start()


def submit(workspace: Workspace, request: Request) -> int:
    """Start a job in a worker process that outlives this one. A double click, or a second tab, joins the first."""
    _mark_dead(workspace)
    parameters = _parameters(request)
    with workspace.write() as session:
        ids = named_ids(session, request.job, parameters)
        for job in active_jobs(session):
            if (job.kind, job.parameters, job.named_ids) == (request.job, parameters, ids) and not job.cancel:
                return job.id
        job_id = add_job(session, request.job, parameters, ids)
    start_worker(workspace, job_id)
    return job_id


def get(workspace: Workspace, job_id: int) -> Job:
    """A job's row, marked as failed if its worker has died."""
    _mark_dead(workspace)
    with workspace.read() as session:
        if not (job := session.get(Job, job_id)):
            raise CuratorError(f"there is no job {job_id}")
        return job


def recent(workspace: Workspace, *kinds: str, limit: int = 20) -> list[Job]:
    """The latest jobs of these kinds, or of all, newest first."""
    _mark_dead(workspace)
    with workspace.read() as session:
        return newest_jobs(session, kinds or list(KINDS), limit)


def active(workspace: Workspace) -> list[Job]:
    """The jobs that are running or waiting, newest first."""
    _mark_dead(workspace)
    with workspace.read() as session:
        return active_jobs(session)


def resting_until(workspace: Workspace, request: Request) -> float | None:
    """If this request has just failed or been cancelled, the time (Unix seconds) at which a trigger may repeat it."""
    parameters = _parameters(request)
    last = next((job for job in recent(workspace, request.job, limit=_SEARCHED) if job.parameters == parameters), None)
    if not last or not last.ended_at or last.state == JobState.DONE:
        return None
    until = last.ended_at + _REST_SECONDS
    return until if until > time.time() else None


def cancel(workspace: Workspace, job_id: int) -> None:
    """Ask a job to stop. Its worker notices within a second."""
    _set(workspace, get(workspace, job_id).id, cancel=True)


def _mark_dead(workspace: Workspace) -> None:
    with workspace.read() as session:
        unfinished = active_jobs(session)
    for job in unfinished:
        if job.state == JobState.WAITING and time.time() - job.created_at < _START_SECONDS:
            continue
        try:
            with _lock(workspace, job.id).acquire(timeout=0), workspace.write() as session:
                fail_if_active(session, job.id, "Its worker died. Run it again to finish it.")
        except Timeout:
            pass


class _Reporter(threading.Thread):
    """Stores the progress a few times a second, and interrupts the job when someone cancels it."""

    def __init__(self, workspace: Workspace, job_id: int, show: Progress) -> None:
        super().__init__(daemon=True)
        self.workspace = workspace
        self.job_id = job_id
        self.show = show
        self.done = 0.0
        self.message = _WAITING
        self.marks: list[tuple[float, float]] = []
        self.stopped = threading.Event()
        self.cancelled = False
        self.on_main_thread = threading.current_thread() is threading.main_thread()

    def __call__(self, done: float, message: str) -> None:
        if self.cancelled:
            raise KeyboardInterrupt
        if message != self.message:
            _log(self.workspace, self.job_id, f"{time.strftime('%T')} {message}")
        self.done, self.message = done, message
        self.show(done, message)

    def _seconds_left(self) -> float | None:
        """From the latter half of the run so far, which leaves out a slow start or a resumed one."""
        self.marks.append((time.monotonic(), self.done))
        then, before = self.marks[len(self.marks) // 2]
        now, after = self.marks[-1]
        return (now - then) * (1 - after) / (after - before) if after > before else None

    def _is_cancelled(self) -> bool:
        with self.workspace.read() as session:
            return session.get_one(Job, self.job_id).cancel and not self.stopped.is_set()

    def run(self) -> None:
        stored = None
        while not self.stopped.wait(_BEAT_SECONDS):
            done, message = self.done, self.message
            try:
                if (done, message) != stored:
                    _set(self.workspace, self.job_id, progress=done, message=message, seconds_left=self._seconds_left())
                    stored = (done, message)
                if self._is_cancelled():
                    break
            except CuratorError:
                continue  # the job itself will meet the same fault, and report it
        if self.stopped.is_set():
            return
        if self.on_main_thread:
            _thread.interrupt_main()
        else:
            self.cancelled = True  # no other thread can be interrupted, so it stops at its next report


@contextmanager
def _turn(workspace: Workspace, job_id: int, reporter: _Reporter) -> Iterator[None]:
    """Wait until no earlier job is waiting, and then until the one that is running has ended."""

    def is_first() -> bool:
        earlier = [job for job in active(workspace) if job.id < job_id and job.state == JobState.WAITING]
        return all(KINDS[job.kind].is_quick for job in earlier)

    while not is_first():
        reporter(0, _WAITING)
        time.sleep(_BEAT_SECONDS)
    with _lock(workspace, "turn"):
        yield


def work(workspace: Workspace, job_id: int, show: Progress = silent, queued: bool = False) -> Any:
    """Run a job in this process. `queued` ones run one at a time and in order, not to fight for the cores."""
    with _lock(workspace, job_id):
        job = get(workspace, job_id)
        reporter = _Reporter(workspace, job_id, show)
        outcome: dict[str, object] = {"state": JobState.CANCELLED, "message": "Cancelled"}
        must_queue = queued and not KINDS[job.kind].is_quick
        reporter.start()
        try:
            with _turn(workspace, job_id, reporter) if must_queue else nullcontext():
                _set(workspace, job_id, state=JobState.RUNNING)
                reporter(0, "Starting")
                result = function_at(KINDS[job.kind].workflow)(workspace, request_today(workspace, job), reporter)
            outcome = {"state": JobState.DONE, "message": "Done", "result": result, "progress": 1}
            return result
        except Exception as error:
            outcome = {"state": JobState.FAILED, "message": describe(error)}
            _log(workspace, job_id, str(error) if isinstance(error, CuratorError) else traceback.format_exc())
            raise
        finally:
            reporter.stopped.set()
            reporter.join()
            _set(workspace, job_id, **outcome, seconds_left=None, ended_at=time.time())


def run(workspace: Workspace, request: Request, show: Progress = silent) -> Any:
    """Do the work now, as a job that pages can watch and cancel. Returns its workflow's result."""
    return work(workspace, create(workspace, request), show)


def to_json(job: Job) -> JobSummary:
    """What `status` and `jobs list` show of a job."""
    return JobSummary(job=job.id, kind=job.kind, state=job.state, progress=round(job.progress, 3), message=job.message)
