"""Commands that train students, and that keep the models, the champion and the rules."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

from curator_app.cli.common import Datasets, command, given, group, model_or_file, run_job, training, workspace
from curator_app.cli.options import Confidence, Name, Seed
from curator_app.wording.models import deletion_warning, rule_progress, run_outcome
from landmarks.errors import CuratorError

if TYPE_CHECKING:
    from curator_app.workflows.models.managing import Deletion, Renamed
    from curator_app.workflows.models.snapshots import Members, Plan
    from curator_app.workflows.training.history import ModelRow
    from curator_app.workflows.training.rules import RuleRow, Training

Scheme = Annotated[str | None, Option(help="The scheme to learn. The one that the workspace works in, if left out.")]
rules = group("rule", "Rules that start a retraining.")


def _training_lines(result: dict[str, Any]) -> dict[str, Any]:
    from curator_app.cli.evaluating import score_lines, verdict_lines

    return {
        "result": result["summary"],
        "file": result["file"],
        "validation": score_lines(result["validation"]),
        f"against {result['against']}": verdict_lines(result["verdicts"]),
    }


def _student_command(method: str) -> None:
    def train(
        name: Name,
        preset: Annotated[
            str, Option(help="fast, default, accurate, or a name from the paper such as LBF555.")
        ] = "default",
        datasets: Datasets = None,
        gtx: Annotated[bool, Option(help="--no-gtx trains the paper's base model.")] = True,
        without: Annotated[list[str] | None, Option(help="Leave out one part of GTX; repeat it for several.")] = None,
        teacher_share: Annotated[
            float | None, Option(help="The largest share of samples from teacher-labelled faces.")
        ] = None,
        target: Annotated[str, Option(help="native, or dlib or opencv to run in that library.")] = "native",
        scheme: Scheme = None,
        points: Annotated[
            str | None, Option(help="A subset: parts, names and indices, such as 'eyes' or '30,48-54'.")
        ] = None,
        min_confidence: Confidence = None,
        stages: int | None = None,
        trees: Annotated[int | None, Option(help="Trees a stage.")] = None,
        trees_per_point: int | None = None,
        depth: Annotated[int | None, Option(help="Tests from a tree's root to a leaf.")] = None,
        features: Annotated[int | None, Option(help="Candidate tests at each node.")] = None,
        radii: Annotated[
            str | None, Option(help="In box sizes: the first and the last, or one a stage, as 0.25,0.05.")
        ] = None,
        weights: Annotated[str | None, Option(help="int8, int16 or float32.")] = None,
        views: Annotated[int | None, Option(help="Augmented pictures.")] = None,
        samples: Annotated[int | None, Option(help="Initial shapes, over all views.")] = None,
        starts: Annotated[int | None, Option(help="Initial shapes at prediction.")] = None,
        branches: Annotated[int | None, Option(help="The most pose branches, from 1 to 3.")] = None,
        seed: Seed = 0,
    ) -> Any:
        from curator_app.workflows.training.students import StudentRequest

        try:
            reach = [float(radius) for radius in radii.split(",")] if radii else None
        except ValueError:
            raise CuratorError(f"--radii takes numbers with commas between them, not '{radii}'") from None
        changes = given(
            stages=stages, trees=trees, trees_per_point=trees_per_point, depth=depth, features=features, radii=reach
        )
        changes |= given(target=target, weights=weights, views=views, samples=samples, starts=starts)
        changes |= given(branches=branches, seed=seed)
        chosen = given(
            datasets=datasets,
            without=without,
            teacher_share=teacher_share,
            scheme=scheme,
            points=points,
            min_confidence=min_confidence,
        )
        return run_job(StudentRequest(method=method, name=name, preset=preset, gtx=gtx, changes=changes, **chosen))

    train.__doc__ = f"Train an {method.upper()} student from a snapshot, and compare it with the champion."
    command(method, training, brief=_training_lines)(train)


_student_command("ert")
_student_command("lbf")


@command("snapshot")
def snapshot(
    datasets: Datasets = None,
    model: Annotated[str | None, Option(help="List the faces that this model was trained on instead.")] = None,
    min_confidence: Confidence = None,
    scheme: Scheme = None,
) -> "Members | Plan":
    """Say which faces a training would take, which stay out, and why."""
    from curator_app.workflows.models.snapshots import describe_plan, trained_on

    if model:
        return trained_on(workspace(), model_or_file(model))
    return describe_plan(workspace(), datasets, min_confidence, scheme)


def _model_lines(rows: "list[ModelRow]") -> list[dict[str, Any]]:
    def score(row: "ModelRow") -> str | None:
        own = row["validation"]
        return own and f"{own['measure']} {own['mean']:.2f}{own['unit']}"

    return [
        {
            "model": f"{row['model']} (champion)" if row["champion"] else row["model"],
            "kind": row["kind"],
            "validation": score(row),
            "ms a face": row["milliseconds"],
            "runs in": row["runs_in"],
            "made": row["made"],
            "cause": row["cause"],
            "verdict": row["verdict"],
        }
        for row in rows
    ]


@command("models", brief=_model_lines)
def list_models() -> "list[ModelRow]":
    """List every model, newest first, with its validation score, its speed and its verdict."""
    from curator_app.workflows.training.history import timeline

    return timeline(workspace())


@command("rename-model")
def rename_model(model: str, new_name: str) -> "Renamed":
    """Give a model another name."""
    from curator_app.workflows.models.managing import rename_model

    return rename_model(workspace(), model, new_name)


@command("delete-model")
def delete_model(model: str, yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False) -> "Deletion":
    """Delete a model for good. The labels that it made, and the files exported from it, stay."""
    from curator_app.workflows.models import managing

    if not yes:
        confirm(f"{deletion_warning(managing.plan_deletion(workspace(), model))} Go on?", abort=True, err=True)
    return managing.delete_model(workspace(), model)


@command("promote")
def promote(model: Annotated[str, Argument(help="A student in the workspace.")]) -> dict[str, str]:
    """Make any student the champion."""
    from curator_app.workflows.models import registry

    registry.promote(workspace(), model_or_file(model), "by request")
    return {"champion": registry.resolve(workspace(), registry.CHAMPION).name}


@command("add", rules)
def add_rule(
    kind: Annotated[str, Argument(help="changes, session, labelling or schedule.")],
    amount: Annotated[float, Argument(help="How many verdicts or edits, or how many hours.")] = 1,
    method: str = "ert",
    preset: str = "default",
    datasets: Datasets = None,
) -> dict[str, Any]:
    """Add a rule. The app acts on it, and so does `curator retrain`."""
    from curator_app.workflows.training import rules

    student: Training = {"method": method, "preset": preset, "datasets": datasets or []}
    rule = rules.add_rule(workspace(), kind, amount, student)
    return {"rule": rule.id, "when": rules.describe(rule)}


def _rule_lines(rows: "list[RuleRow]") -> list[dict[str, Any]]:
    return [
        {
            "rule": row["rule"],
            "when": row["when"],
            "method": row["method"],
            "preset": row["preset"],
            "datasets": row["datasets"] or row["deleted_datasets"] or "all",
            "progress": rule_progress(row),
            "last run": run_outcome(row["last"]) if row["last"] else None,
        }
        for row in rows
    ]


@command("list", rules, brief=_rule_lines)
def list_rules() -> "list[RuleRow]":
    """List the rules, and how near each is to being due."""
    from curator_app.workflows.training import rules

    return rules.list_rules(workspace())


@command("remove", rules)
def remove_rule(rule: int) -> dict[str, int]:
    """Remove a rule."""
    from curator_app.workflows.training import rules

    rules.remove_rule(workspace(), rule)
    return {"removed": rule}


@command("retrain", brief=lambda result: result["runs"])
def retrain() -> Any:
    """Retrain if a rule is due, and otherwise do nothing. For cron or CI."""
    from curator_app.workflows.training.rules import RetrainRequest

    return run_job(RetrainRequest())
