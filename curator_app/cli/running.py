"""Commands that run a model on photos and videos, and ship it."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from curator_app.cli.common import Detector, ModelName, chosen, command, full, model_or_file, run_job, workspace
from curator_app.cli.options import Frames
from labeling.frames import DEFAULT_FRAMES
from training.export import EVERYTHING, FORMATS

MinFace = Annotated[
    float | None, Option(min=12, help="The smallest face to look for, in pixels. The larger, the faster the search.")
]
_FORMATS_HELP = "; ".join(f"{format.name}: {format.purpose}" for format in FORMATS.values())


@command(
    "predict",
    brief=lambda rows: [{key: row.get(key) for key in ("image", "box", "pose", "confidence")} for row in rows],
)
def predict(
    model: ModelName,
    images: list[str],
    boxes: Annotated[
        str | None, Option(help="A CSV of boxes (file, x0, y0, x1, y1) to use instead of detecting.")
    ] = None,
    detector: Detector = None,
    focal: Annotated[
        float | None, Option(min=1, help="The camera's focal length in pixels. The longer side, if left out.")
    ] = None,
    min_face: MinFace = None,
) -> list[Any]:
    """Find the faces in photos, with their points and poses. --json has the points."""
    from curator_app.workflows.evaluation.predicting import predict

    rows = []
    for path, faces in predict(workspace(), model, images, boxes, detector, focal, min_face):
        rows += faces
        if not faces:
            print(f"no face found in {path}", file=sys.stderr)
    return rows


def _brief_tracking(result: dict[str, Any]) -> dict[str, Any]:
    hidden = ("tracks", "failed_frames", "failures_to", "damage")
    return {key: value for key, value in result.items() if key not in hidden}


@command("track", brief=_brief_tracking)
def track(
    model: ModelName,
    video: Annotated[str, Argument(help="A video file, or a camera's number (Ctrl-C ends it).")],
    outs: Annotated[
        list[Path] | None, Option("--out", help="Write points and poses to a .csv or a .json file.")
    ] = None,
    overlay: Annotated[Path | None, Option(help="Write a .webm video with the points and the pose cube.")] = None,
    score_maps: Annotated[bool, Option("--score-maps", help="Also draw pose3d's score maps on it.")] = False,
    failures_to: Annotated[
        str | None, Option(help="Add the frames that would teach the model most to this dataset.")
    ] = None,
    frames: Frames = DEFAULT_FRAMES,
    max_frames: Annotated[int | None, Option(min=1)] = None,
    min_face: MinFace = None,
    detector: Detector = None,
    smoothing: Annotated[
        str, Option(help="off, light, normal or strong; or a number, where 0 is off and 1 is normal.")
    ] = "normal",
) -> dict[str, Any]:
    """Follow the faces in a video."""
    from curator_app.workflows.evaluation.tracking import TrackRequest, smoothing_named

    with tempfile.TemporaryDirectory() as scratch:
        own = Path(scratch) / "tracks.json"
        request = TrackRequest(
            name=model_or_file(model),
            source=video if video.isdecimal() else full(Path(video)),
            outs=[*(full(out) for out in outs or []), *([str(own)] if chosen["as_json"] else [])],
            overlay=full(overlay),
            score_maps=score_maps,
            failures_to=failures_to,
            frames=frames,
            max_frames=max_frames,
            min_face=min_face,
            detector=detector and model_or_file(detector),
            smoothing=smoothing_named(smoothing),
        )
        result: dict[str, Any] = run_job(request)
        if result["damage"]:
            print(f"{result['video']}: {result['damage']}", file=sys.stderr)
        files = [file for file in result["files"] if file != str(own)]
        return result | {"files": files, "tracks": json.loads(own.read_text()) if own.exists() else []}


@command("export-model")
def export_model(
    model: ModelName,
    out: Annotated[Path, Option(help="The file to write, or the folder for onnx. A card goes with it.")],
    format: Annotated[
        str | None,
        Option(
            help=f"{_FORMATS_HELP}; {EVERYTHING}: a zip of every format that the model has. "
            "If left out, the one that --out's suffix names, or else native."
        ),
    ] = None,
    detector: Annotated[str, Option(help="The detector that goes into the onnx folder.")] = "detector",
) -> Any:
    """Export a model to ship."""
    from curator_app.workflows.shipping.shipping import ShipRequest

    return run_job(ShipRequest(model_or_file(model), format, full(out), model_or_file(detector)))
