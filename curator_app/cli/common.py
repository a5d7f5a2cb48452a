"""What the commands share: options, the workspace, progress, and printing a result."""

import ctypes
import functools
import inspect
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, overload

import typer

from curator_app.cli.help_layout import GroupedOptions, Steps
from curator_app.cli.printing import print_result
from curator_app.workflows.request import Request
from landmarks.errors import CuratorError
from landmarks.files import expanded
from training.progress import Progress

if TYPE_CHECKING:
    from db.workspace import Workspace

Datasets = Annotated[
    list[str] | None, typer.Option("--dataset", help="A dataset; repeat it for several. All, if left out.")
]
ModelName = Annotated[
    str, typer.Argument(help="A name in the workspace, a file, or champion, student, teacher or pose3d.")
]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address; by default CURATOR_SCHEDULER.")]
Detector = Annotated[
    str | None, typer.Option(help="A detector trained here, or YuNet's .onnx file. Ours, if left out.")
]
_JSON = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]

app = typer.Typer(
    cls=Steps,
    help="Build facial-landmark datasets, and the real-time models trained on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
chosen: dict[str, Any] = {}


@app.callback()
def _choose(
    workspace: Annotated[
        Path, typer.Option("--workspace", "-w", envvar="CURATOR_WORKSPACE", help="Its folder, made on first use.")
    ] = Path("workspace"),
    as_json: _JSON = False,
) -> None:
    chosen.update(root=workspace, as_json=as_json)


def group(name: str, help: str) -> typer.Typer:
    """Add a group of subcommands to `curator`, and return it."""
    commands = typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)
    app.add_typer(commands, name=name)
    return commands


training = group("train", "Train a student (ert, lbf, cnn), a teacher, a detector or pose3d.")


@functools.cache
def workspace() -> "Workspace":
    """The workspace that the command was given, opened once."""
    from db.workspace import Workspace

    return Workspace(chosen["root"])


@overload
def full(path: Path) -> str: ...
@overload
def full(path: None) -> None: ...
def full(path: Path | None) -> str | None:
    """Absolute, so that a job can be run again from anywhere."""
    return None if path is None else str(expanded(path).absolute())


def model_or_file(name: str) -> str:
    """A model file's absolute path if `name` looks like a path, and otherwise the name unchanged."""
    return str(Path(name).absolute()) if "/" in name or ("." in name and Path(name).exists()) else name


def given(**options: Any) -> dict[str, Any]:
    """The options whose value is not None."""
    return {name: value for name, value in options.items() if value is not None}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        last: dict[str, Any] = {"message": "", "time": 0.0}

        def line(done: float, message: str) -> None:
            if message != last["message"] or time.monotonic() - last["time"] > 30:
                last.update(message=message, time=time.monotonic())
                print(f"{done:4.0%} {message}", file=sys.stderr, flush=True)

        yield line
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda done, message: bar.update(task, completed=done, description=message)


def run_job(request: Request) -> Any:
    """Run a request as a job in this process, with a progress bar, and return its result."""
    from curator_app import jobs

    with progress_bar() as progress:
        return jobs.run(workspace(), request, progress)


@contextmanager
def _stdout_kept_clean() -> Iterator[None]:
    """What a C library prints along the way, as OpenCV does on loading a model, goes to stderr."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def command(
    name: str, within: typer.Typer = app, brief: Callable[[Any], Any] = lambda result: result
) -> Callable[..., Any]:
    """Register a function that returns its result. It gains `--json`; without that, `brief` picks what is printed."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def run(as_json: bool, **arguments: Any) -> None:
            chosen["as_json"] |= as_json
            with _stdout_kept_clean():
                result = function(**arguments)
            if chosen["as_json"]:
                print(json.dumps(result))
            else:
                print_result(brief(result))
            if isinstance(result, dict) and result.get("ok") is False:
                raise CuratorError(result["problems"][0])

        flag = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_JSON)
        parameters = [*inspect.signature(function).parameters.values(), flag]
        # Without the result's type, which typer would evaluate although it is imported for type checks alone.
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        within.command(name, cls=GroupedOptions)(run)
        return run

    return register
