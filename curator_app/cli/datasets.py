"""Commands that bring faces in, label them and write them out."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from curator_app.cli.common import (
    Datasets,
    Detector,
    Scheduler,
    command,
    full,
    given,
    group,
    model_or_file,
    run_job,
    workspace,
)
from landmarks.errors import CuratorError

Domains = Annotated[list[str] | None, Option("--domain", help="Only this domain.")]
Sources = Annotated[list[str] | None, Option("--source", help="Only imported, teacher or edited labels.")]
Tags = Annotated[list[str] | None, Option("--tag", help="Only low_light, back_light or extreme_pitch faces.")]
Fields = Annotated[list[str] | None, Option("--field", help="Only faces with NAME=VALUE, such as camera=051.")]
schemes = group("scheme", "Point schemes.")


def face_filter(fields: list[str] | None = None, **chosen: Any) -> dict[str, Any]:
    if any("=" not in pair for pair in fields or []):
        raise CuratorError("a field filter is NAME=VALUE")
    return given(**chosen) | {"fields": dict(pair.split("=", 1) for pair in fields or [])}


@command("status")
def status() -> dict[str, Any]:
    """Show the datasets, the models and the running jobs."""
    from curator_app.workflows.overview import status

    return status(workspace())


@command("import")
def import_(
    path: Annotated[
        Path, Argument(help="A label file, the folder that holds it, a folder of photos, a video or a zip.")
    ],
    name: Annotated[str, Option(help="The dataset to make, or to add to.")],
    format: Annotated[
        str | None,
        Option(
            help=(
                "pts, aflw, aflw19, aflw2000, multipie, wflw, dlib, coco, cvat, ljson, csv, photos or video. "
                "Detected, if left out."
            )
        ),
    ] = None,
    split: Annotated[str | None, Option(help="train or test, over the layout's own.")] = None,
    domain: Annotated[str | None, Option(help="low light, back light, extreme pitch, or your own word.")] = None,
    boxes: Annotated[Path | None, Option(help="A CSV of your detector's boxes: file, x0, y0, x1, y1.")] = None,
    scheme: Annotated[str | None, Option(help="The points' scheme, where their count does not tell.")] = None,
    subject: Annotated[
        str | None, Option(help="One person or video for all these photos, kept on one side of every split.")
    ] = None,
    link: Annotated[bool, Option("--link", help="Leave the images where they are.")] = False,
) -> dict[str, Any]:
    """Import a dataset or photos. Importing twice adds nothing; bad files are listed, and the rest go in."""
    options = given(format=format, split=split, domain=domain, boxes=full(boxes), scheme=scheme, subject=subject)
    return run_job("import", path=full(path), name=name, link=link, **options)


@command("sample")
def sample() -> dict[str, Any]:
    """Run the whole loop on a demonstration made from two public-domain portraits."""
    return run_job("sample")


@command("label")
def label(
    datasets: Datasets = None,
    teacher: Annotated[str | None, Option(help="The teacher to use. The workspace's choice, if left out.")] = None,
    detector: Detector = None,
    min_face: Annotated[float | None, Option(min=12, help="The smallest face to look for, in pixels.")] = None,
    best: Annotated[bool, Option("--best", help="Seven looks at each face instead of three.")] = False,
    again: Annotated[
        bool, Option("--again", help="Also redo unreviewed teacher labels, and photos with no face.")
    ] = False,
    complete: Annotated[bool, Option("--complete", help="Also fill partial training labels in to 68 points.")] = False,
    scheduler: Scheduler = None,
) -> dict[str, Any]:
    """Find the faces in unlabelled photos, and label them with the teacher."""
    named = {option: model_or_file(name) for option, name in given(teacher=teacher, detector=detector).items()}
    return run_job(
        "label",
        datasets=datasets,
        min_face=min_face,
        best=best,
        again=again,
        complete=complete,
        scheduler=scheduler,
        **named,
    )


@command("export")
def export(
    format: Annotated[str, Option(help="pts, dlib, coco, cvat or csv.")],
    out: Annotated[Path, Option(help="A new or empty folder, or a .zip.")],
    datasets: Datasets = None,
    snapshot: Annotated[int | None, Option(help="A snapshot's faces, with their labels of then.")] = None,
    splits: Annotated[list[str] | None, Option("--split", help="Only train, validation or test faces.")] = None,
    verdicts: Annotated[
        list[str] | None, Option("--verdict", help="Only unreviewed, accepted or rejected faces.")
    ] = None,
    domains: Domains = None,
    sources: Sources = None,
    tags: Tags = None,
    fields: Fields = None,
    rejected: Annotated[bool, Option("--rejected", help="Include rejected faces.")] = False,
) -> dict[str, Any]:
    """Write labelled faces out, with their images."""
    where = face_filter(
        fields,
        datasets=datasets,
        snapshot=snapshot,
        splits=splits,
        verdicts=verdicts,
        domains=domains,
        sources=sources,
        tags=tags,
    )
    return run_job("export", format=format, out=full(out), where=where, rejected=rejected)


@command("split")
def split(
    dataset: Annotated[str, Option(help="The dataset to split.")],
    test: Annotated[float, Option(help="The share of its photos to hold out.")] = 0.2,
) -> dict[str, int]:
    """Set test faces aside, keeping each subject or video on one side."""
    from curator_app.workflows.overview import split_dataset

    return {"photos_moved": split_dataset(workspace(), dataset, test)}


@command(
    "duplicates",
    brief=lambda pairs: [
        {side: f"{pair[side]['dataset']}/{pair[side]['image']} ({pair[side]['split']})" for side in ("first", "second")}
        for pair in pairs
    ],
)
def duplicates(limit: int = 1000) -> list[dict[str, Any]]:
    """List near-duplicate photos, those that cross a split first."""
    from curator_app.workflows.duplicates import list_duplicates

    return list_duplicates(workspace(), limit)


@command("poses")
def poses(datasets: Datasets = None) -> list[dict[str, int]]:
    """Count the faces in each 10° cell of yaw against pitch."""
    from curator_app.workflows.pose import pose_map
    from db.faces import FaceFilter

    return pose_map(workspace(), FaceFilter(datasets or []))


@command("list", schemes)
def list_schemes() -> list[dict[str, Any]]:
    """List the known schemes."""
    from curator_app.workflows.schemes import schemes_of

    return [
        {"name": name, "points": len(scheme), "title": scheme.title} for name, scheme in schemes_of(workspace()).items()
    ]


@command("add", schemes)
def add_scheme(file: Annotated[Path, Argument(help="A TOML file; the scheme takes its name.")]) -> dict[str, Any]:
    """Add a scheme of your own."""
    from curator_app.workflows.schemes import add_scheme

    scheme = add_scheme(workspace(), file)
    return {"name": scheme.name, "points": len(scheme), "can_be_mirrored": scheme.mirror is not None}
