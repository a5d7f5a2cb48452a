"""Commands for point schemes, for learning from corrections, and for outside models' terms."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

from typer import Argument, Option

from curator_app.cli.common import command, group, model_or_file, run_job, workspace
from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from curator_app.workflows.labels.learning import LearnResult
    from curator_app.workflows.labels.scheme_making import PointRow, SchemeRow

schemes = group("scheme", "Point schemes: list, make and describe them, and choose the one to work in.")
_Name = Annotated[str, Argument(help="A scheme's name.")]
_Rename = Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Rename a point, given by its name or index.")]
_Pair = Annotated[list[str] | None, Option(metavar="ONE=OTHER", help="Mirror twins whose names lack left and right.")]


class Described(TypedDict):
    name: str
    title: str
    points: "list[PointRow]"
    mirroring: str


class Used(TypedDict):
    scheme: str
    teacher: str
    relabelled: int


def _described(name: str) -> Described:
    from curator_app.wording.schemes import mirroring_note
    from curator_app.workflows.datasets.schemes import schemes_of
    from curator_app.workflows.labels.scheme_making import point_rows

    scheme = schemes_of(workspace())[name]
    return Described(name=name, title=scheme.title, points=point_rows(scheme), mirroring=mirroring_note(scheme))


@command("list", schemes)
def list_schemes() -> "list[SchemeRow]":
    """List the known schemes, and mark the one that the workspace is working in."""
    from curator_app.workflows.labels import scheme_making

    return scheme_making.list_schemes(workspace())


@command("show", schemes)
def show_scheme(
    name: Annotated[str | None, Argument(help="The working scheme, if left out.")] = None,
) -> Described:
    """List a scheme's points."""
    from curator_app.workflows.datasets.schemes import working_scheme

    return _described(name or working_scheme(workspace()).name)


@command("new", schemes)
def new_scheme(
    name: Annotated[str, Argument(help="The new scheme's name.")],
    start: Annotated[str, Option("--from", help="The scheme to start from.")] = "300w",
    add: Annotated[
        list[str] | None,
        Option(metavar="NAME[=POINTS]", help="Add a point in the middle of others, as in cheek=2,31. Repeat it."),
    ] = None,
    remove: Annotated[str, Option(metavar="POINTS", help="Parts, names, indices or ranges, as in jaw,60-67.")] = "",
    rename: _Rename = None,
    pair: _Pair = None,
    title: Annotated[str, Option(help="A few words that say what it is.")] = "",
) -> "SchemeRow":
    """Make a scheme from another."""
    from curator_app.workflows.labels.scheme_making import SchemeChanges, draft_of, save_scheme, summary

    draft = SchemeChanges(rename or [], add or [], pair or [], remove).applied(draft_of(workspace(), start))
    return summary(workspace(), save_scheme(workspace(), draft, name, title).name)


@command("add", schemes)
def add_scheme(file: Annotated[Path, Argument(help="A TOML file; the scheme takes its name.")]) -> "SchemeRow":
    """Add a scheme from a file."""
    from curator_app.workflows.datasets.schemes import add_scheme
    from curator_app.workflows.labels.scheme_making import summary

    return summary(workspace(), add_scheme(workspace(), file).name)


@command("describe", schemes)
def describe_scheme(
    name: _Name,
    same_as: Annotated[str | None, Option("--as", help="A scheme with the same points in the same order.")] = None,
    guess: Annotated[bool, Option("--guess", help="Name and pair the points by where their labels lie.")] = False,
    rename: _Rename = None,
    pair: _Pair = None,
) -> Described:
    """Give a scheme's points their meaning, such as the unnamed points of an import. No label's numbers change."""
    from curator_app.workflows.datasets.schemes import schemes_of
    from curator_app.workflows.labels.scheme_making import SchemeChanges, give_meaning, guessed_meaning, own_scheme

    meaning = own_scheme(workspace(), name)
    if not (same_as or guess or rename or pair):
        raise CuratorError("say what the points are, with --as, --guess, --rename or --pair")
    if same_as and guess:
        raise CuratorError("--as and --guess each name all the points; choose one")
    if same_as:
        meaning = schemes_of(workspace())[same_as]
    if guess:
        meaning = guessed_meaning(workspace(), meaning)
    give_meaning(workspace(), name, SchemeChanges(rename or [], pair=pair or []).applied(meaning))
    return _described(name)


@command("remove", schemes)
def remove_scheme(name: _Name) -> dict[str, str]:
    """Remove a scheme of your own in which nothing is labelled."""
    from curator_app.workflows.labels import scheme_making

    scheme_making.remove_scheme(workspace(), name)
    return {"removed": name}


@command("use", schemes)
def use_scheme(name: _Name) -> Used:
    """Work in a scheme: labelling and training use it from now on, and unreviewed teacher labels are redone in it."""
    from curator_app.workflows.datasets import schemes
    from curator_app.workflows.labels.learning import LearnRequest

    schemes.use_scheme(workspace(), name)
    result = run_job(LearnRequest(fit=False))
    return Used(scheme=result["scheme"], teacher=result["teacher"], relabelled=result["relabelled"])


@command("learn")
def learn(
    auto: Annotated[
        bool | None, Option("--auto/--no-auto", help="Only switch on or off that this runs by itself during review.")
    ] = None,
) -> "LearnResult | dict[str, bool]":
    """Fit a teacher to the corrections so far. If it is better, it takes over and redoes the unreviewed labels."""
    from curator_app.workflows.labels import learning

    if auto is not None:
        learning.switch(workspace(), auto)
        return {"learns_during_review": auto}
    result: LearnResult = run_job(learning.LearnRequest())
    return result


@command("terms")
def terms(
    model: Annotated[str, Argument(help="A model's name or file.")],
    text: Annotated[str | None, Option("--set", help="Give an outside model these terms.")] = None,
) -> dict[str, object]:
    """Show what shaped a model, and under which terms."""
    from curator_app.workflows.evaluation.outside import set_terms
    from curator_app.workflows.models import lineage, registry
    from training.lineage import from_json, verdict

    if text is not None:
        set_terms(workspace(), model, text)
    found = lineage.of_model(workspace(), registry.resolve(workspace(), model_or_file(model)))
    return {"verdict": " ".join(verdict(from_json(found))), "shaped_by": found}
