import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import func, select

from curator_app import cli
from curator_app.cli import common
from curator_app.workflows.models.snapshots import freeze, snapshot_rule
from db.faces import FaceFilter, read_faces
from training.metrics import face_errors
from training.predictor import predict_all

ROOT = Path(__file__).parent.parent
TINY = {"stages": 5, "trees": 68, "views": 1500, "samples": 9000}
SMALLEST = {"stages": 3, "trees": 20, "views": 150, "samples": 900}
TINY_OPTIONS = [word for name, value in TINY.items() for word in (f"--{name}", str(value))]


def command(root, *arguments):
    return [sys.executable, "-P", "-m", "curator_app", "-w", str(root), *map(str, arguments)]


def curator(root, *arguments, **options):
    """Run a command that must succeed, and return its JSON."""
    done = subprocess.run(command(root, *arguments, "--json"), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(root, *arguments, **options):
    """Run a command that must fail, and return its one line."""
    done = subprocess.run(command(root, *arguments), capture_output=True, text=True, **options)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert "unexpected" not in done.stderr
    return done.stderr.splitlines()[-1]


def in_process(root, *arguments):
    """A command's JSON, without the seconds that a new process takes to start. Bad input raises its CuratorError."""
    printed = io.StringIO()
    common.workspace.cache_clear()
    with redirect_stdout(printed):
        cli.app(["-w", str(root), *map(str, arguments), "--json"], standalone_mode=False)
    if common.workspace.cache_info().currsize:
        common.workspace().engine.dispose()
    return json.loads(printed.getvalue())


def rows_of(workspace, *datasets, **where):
    with workspace.read() as session:
        return read_faces(session, workspace.root, FaceFilter(list(datasets), **where))


def count(workspace, table, *where):
    with workspace.read() as session:
        return session.scalar(select(func.count()).select_from(table).where(*where))


def error_of(model, faces):
    found = predict_all(model, [faces.image(index) for index in range(len(faces))], faces.boxes)
    return np.mean(face_errors(found, faces.scheme.convert(faces.points, model.scheme), faces.boxes, model.scheme))


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_app(root, *options, port=None, launcher=None, **popen):
    port = port or free_port()
    arguments = ["app", "--port", str(port), "--no-browser", *options]
    start = [*launcher, "-w", str(root), *arguments] if launcher else command(root, *arguments)
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(start, **{"stderr": log} | popen)
        try:
            until(lambda: server.poll() is not None or answers(port))
            assert server.poll() is None
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()
            log.seek(0)
            print(logged := log.read().decode(errors="replace"))
    assert "Traceback" not in logged


@contextmanager
def chromium(*arguments):
    from playwright.sync_api import sync_playwright

    # The headless shell is Chromium without its windows, whose hidden toolbars cost every test time.
    programs = map(shutil.which, ("chromium-headless-shell", "chromium", "google-chrome"))
    if not (program := next(filter(None, programs), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=list(arguments))


@contextmanager
def running_postgres():
    """A server of its own on a Unix socket. Yields a context manager that gives the URL of a new database."""
    initdb = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [Path(initdb).resolve().with_name(program), *arguments],
                check=True,
                user=user,
                cwd=folder,
                stdout=subprocess.DEVNULL,
            )

        @contextmanager
        def new_database():
            name = f"curator_{uuid.uuid4().hex}"
            run("createdb", "-h", folder, "-U", "curator", name)
            yield f"postgresql://curator@/{name}?host={folder}"
            run("dropdb", "-h", folder, "-U", "curator", "--force", name)

        run("initdb", "-D", "data", "-U", "curator", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-D", "data", "-o", f"-k {folder} -h '' -F", "-w", "start")
        try:
            yield new_database
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


def current(workspace, face):
    return rows_of(workspace, ids=[face.id])[0]


def snapshot_ids(workspace, **rule):
    return {row.id for row in freeze(workspace, snapshot_rule(workspace, **rule)).rows}
