"""The command that takes footage to a better student."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from curator_app.cli.common import command, full, model_or_file, run_job
from curator_app.cli.options import Frames
from labeling.frames import DEFAULT_FRAMES


def _lines(result: dict[str, Any]) -> dict[str, Any]:
    name = shlex.quote(result["model"])
    export = f"`curator export-model {name} --format onnx --out pipeline` exports it"
    as_it_is = f"Or {export} as it is. {result['terms']}"
    how = {
        "ship": [f"{export}."],
        "correct": ["`curator app` shows them on its Overview page."],
        "draw": ["`curator app` shows those photos on its Label page.", as_it_is],
        "detector": [f"`curator train detector --from detector --dataset {name} --name NAME` trains one.", as_it_is],
    }
    return {
        "answer": result["answer"],
        "notes": result["notes"],
        "before and after": result["picture"],
        "next": [result["next_step"], *how.get(result["next"], [])],
    }


@command("adapt", brief=_lines)
def adapt(
    name: Annotated[str, Option(help="The student to make, or to make a new version of.")],
    paths: Annotated[
        list[Path] | None, Argument(help="Photos, folders, zips and videos. Leave them out to go on after a review.")
    ] = None,
    start: Annotated[
        str | None,
        Option("--from", help="The student to start from: student-cnn, the faster student, or one of your own."),
    ] = None,
    frames: Frames = DEFAULT_FRAMES,
) -> dict[str, Any]:
    """Make a model that is better on your own footage, in one step."""
    from curator_app.wording.adaptation import worded
    from curator_app.workflows.adaptation.adapting import AdaptRequest

    request = AdaptRequest([full(path) for path in paths or []], name, start and model_or_file(start), frames)
    return worded(run_job(request))
