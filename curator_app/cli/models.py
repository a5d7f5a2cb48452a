"""Commands that keep the models, the champion and the rules."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

from curator_app.cli.common import Datasets, command, group, model_or_file, run_job, workspace
from curator_app.wording.models import deletion_warning, rule_progress

if TYPE_CHECKING:
    from curator_app.workflows.models.managing import Deletion, Renamed
    from curator_app.workflows.training.rules import RuleSettings

rules = group("rule", "Rules that start a retraining.")


def _model_lines(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def score(row: dict[str, Any]) -> str | None:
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
def list_models() -> list[dict[str, Any]]:
    """List every model, newest first, with its validation score, its speed and its verdict."""
    from curator_app.wording.training import verdict_of
    from curator_app.workflows.training.history import timeline

    rows: list[dict[str, Any]] = [{**row} for row in timeline(workspace())]
    for row in rows:
        row["verdict"] = verdict_of(row.pop("report")) or None
    return rows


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

    student: RuleSettings = {"method": method, "preset": preset, "datasets": datasets or []}
    rule = rules.add_rule(workspace(), kind, amount, student)
    return {"rule": rule.id, "when": rules.describe(rule)}


def _rule_lines(rows: list[Any]) -> list[dict[str, Any]]:
    from curator_app.wording.training import run_outcome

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
def list_rules() -> list[dict[str, Any]]:
    """List the rules, and how near each is to being due."""
    from curator_app.wording.training import worded_run
    from curator_app.workflows.training import rules

    return [{**row, "last": row["last"] and worded_run(row["last"])} for row in rules.list_rules(workspace())]


@command("remove", rules)
def remove_rule(rule: int) -> dict[str, int]:
    """Remove a rule."""
    from curator_app.workflows.training import rules

    rules.remove_rule(workspace(), rule)
    return {"removed": rule}


@command("retrain", brief=lambda result: result["runs"])
def retrain() -> Any:
    """Retrain if a rule is due, and otherwise do nothing. For cron or CI."""
    from curator_app.wording.training import worded_run
    from curator_app.workflows.training.rules import RetrainRequest

    result = run_job(RetrainRequest())
    return {**result, "runs": [worded_run(run) for run in result["runs"]]}
