"""Rules that start a retraining. Whether one is due is read from the database alone, so it survives any restart."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NotRequired, TypedDict

from filelock import FileLock

from curator_app import jobs
from curator_app.workflows.request import Request
from db import models, rules, snapshots
from db.tables.models import Rule
from db.tally import dataset_ids, dataset_names
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from training.gtx.settings import Gtx
from training.methods import method_named
from training.progress import Progress, silent

QUIET_SECONDS = 4  # the app waits for such a pause, so that a burst of changes gives one run


@dataclass(frozen=True)
class Condition:
    when: str
    count: Callable[[Session, float, list[int]], float]  # what has happened since a time, in some datasets
    unit: str = ""  # of its amount, if it has one


KINDS = {
    "changes": Condition("after {amount:g} new verdicts or edits", rules.changes_since, "verdicts or edits"),
    "session": Condition(
        "when a review session ends", lambda session, since, _: rules.sessions_ended_since(session, since)
    ),
    "labelling": Condition("when labelling ends", lambda session, since, _: rules.labellings_since(session, since)),
    "schedule": Condition("every {amount:g} hours", lambda session, since, _: (time.time() - since) / 3600, "hours"),
}


class RuleSettings(TypedDict):
    method: str
    preset: str
    datasets: NotRequired[list[str]]


@dataclass(frozen=True)
class RetrainRequest(Request):
    job = "retrain"

    rule: int | None = None  # every rule, if left out


class RuleRun(TypedDict):
    rule: int
    model: str | None  # None if nothing was trained
    promoted: bool
    report: dict[str, Any]  # that model's, with its verdict
    same_as: str | None  # the student that had been trained on the same labels already
    message: str  # why it failed


class RuleRow(TypedDict):
    rule: int
    when: str
    due: bool
    method: str
    preset: str
    datasets: list[str]  # those that are still there; all, if it names none
    deleted_datasets: list[str]
    done: float  # of its `amount`
    amount: float
    unit: str  # of those two; empty if the rule waits for one event
    last: RuleRun | None
    resting_until: float | None  # Unix seconds: its last run failed or was cancelled, and the app waits until then


def describe(rule: Rule) -> str:
    """When it falls due, such as `every 24 hours`."""
    return KINDS[rule.kind].when.format(amount=rule.amount)


def add_rule(workspace: Workspace, kind: str, amount: float, training: RuleSettings) -> Rule:
    """Adding a rule that is there already changes nothing."""
    if kind not in KINDS:
        raise CuratorError(f"unknown rule '{kind}'; choose from {', '.join(KINDS)}")
    if not 0 < amount < float("inf"):
        raise CuratorError("a rule's amount must be above 0")
    method_named(training["method"]).plan(training["preset"], Gtx(), {}, None)
    amount = amount if KINDS[kind].unit else 1
    with workspace.write() as session:
        columns = {
            "kind": kind,
            "amount": amount,
            "training": {"method": training["method"], "preset": training["preset"]},
            "dataset_ids": sorted(set(dataset_ids(session, training.get("datasets") or []))),
            "deleted_datasets": [],
        }
        for earlier in rules.all_rules(session):
            if all(getattr(earlier, name) == value for name, value in columns.items()):
                return earlier
        rule = Rule(**columns, settled_at=time.time())
        session.add(rule)
    return rule


def remove_rule(workspace: Workspace, rule_id: int) -> None:
    """The students that it trained stay."""
    with workspace.write() as session:
        if not (rule := next((rule for rule in rules.all_rules(session) if rule.id == rule_id), None)):
            raise CuratorError(f"there is no rule {rule_id}")
        session.delete(rule)


def _last_run(session: Session, rule: Rule) -> RuleRun | None:
    if not (kept := rule.last_run):
        return None
    model = models.get(session, kept["model_id"]) if "model_id" in kept else None
    return RuleRun(
        rule=rule.id,
        model=model.name if model else None,
        promoted=kept.get("promoted", False),
        report=model.report if model else {},
        same_as=models.get(session, kept["same_as_id"]).name if "same_as_id" in kept else None,
        message=kept.get("message", ""),
    )


def _state(workspace: Workspace, session: Session, rule: Rule) -> RuleRow:
    condition = KINDS[rule.kind]
    names = dataset_names(session)
    is_paused = bool(rule.deleted_datasets) and not rule.dataset_ids
    amount = rule.amount if condition.unit else 1
    done = 0 if is_paused else min(condition.count(session, rule.settled_at, rule.dataset_ids), amount)
    is_due = done >= amount
    return RuleRow(
        rule=rule.id,
        when=describe(rule),
        due=is_due,
        method=rule.training["method"],
        preset=rule.training["preset"],
        datasets=[names[key] for key in rule.dataset_ids],
        deleted_datasets=rule.deleted_datasets,
        done=done,
        amount=amount,
        unit=condition.unit,
        last=_last_run(session, rule),
        resting_until=jobs.resting_until(workspace, RetrainRequest(rule.id)) if is_due else None,
    )


def list_rules(workspace: Workspace) -> list[RuleRow]:
    """Oldest first, each with how near it is to being due."""
    with workspace.read() as session:
        return [_state(workspace, session, rule) for rule in rules.all_rules(session)]


def due_requests(workspace: Workspace) -> list[RetrainRequest]:
    """The trigger of retraining: a request for each rule that is due, once no one has just changed anything."""
    with workspace.read() as session:
        if time.time() - rules.last_action_at(session) < QUIET_SECONDS:
            return []
    return [RetrainRequest(rule["rule"]) for rule in list_rules(workspace) if rule["due"]]


def _like_champion(workspace: Workspace, datasets: list[str]) -> tuple[str, str | None, str | None]:
    """The library, scheme and points with which a new student can be shipped in the champion's place.

    Once the workspace has moved on to another scheme, the student follows it.
    """
    from curator_app.workflows.datasets.schemes import working_scheme
    from curator_app.workflows.models import registry
    from curator_app.workflows.models.snapshots import fate_counts, snapshot_rule

    if not (holder := registry.champion(workspace)) or not holder.snapshot_id:
        return "native", None, None
    with workspace.read() as session:
        frozen = snapshots.get(session, holder.snapshot_id)
    working = working_scheme(workspace).name
    has_moved_on = holder.report.get("working_scheme", working) != working
    if has_moved_on or not snapshots.size_of(fate_counts(workspace, snapshot_rule(workspace, datasets, frozen.scheme))):
        return holder.settings["target"], None, None
    points = holder.settings["points"]
    is_usual = not points and frozen.scheme == working_scheme(workspace, datasets).name
    return holder.settings["target"], None if is_usual else frozen.scheme, ",".join(map(str, points or [])) or None


def _champions_start(workspace: Workspace, method: str) -> str | None:
    """If the champion is of this kind and was fine-tuned, its start: from scratch, its few faces would only lose."""
    from curator_app.workflows.models import registry

    holder = registry.champion(workspace)
    if not holder or holder.kind != method:
        return None
    parent = registry.parent_of(workspace, registry.of_record(workspace, holder))
    return parent.name if parent and parent.file else None


def _retrain(workspace: Workspace, rule: RuleRow, progress: Progress) -> dict[str, Any]:
    """Returns what the rule keeps of this run."""
    from curator_app.workflows.models import registry
    from curator_app.workflows.training import students

    target, scheme, points = _like_champion(workspace, rule["datasets"])
    names = (f"auto-{rule['method']}-{number}" for number in count(1))
    request = students.StudentRequest(
        rule["method"],
        next(name for name in names if not registry.find_model(workspace, name)),
        rule["preset"],
        rule["datasets"],
        scheme=scheme,
        points=points,
        changes={"target": target},
        cause=rule["when"],
        start=_champions_start(workspace, rule["method"]),
    )
    for same in students.trained_alike(workspace, request):
        if "promoted" in same.report:
            return {"same_as_id": same.id}
        request = replace(request, name=same.name)  # a run that was stopped before its comparison
    result = students.train(workspace, request, progress)
    return {"model_id": result["model_id"], "promoted": result["promoted"]}


def _keep(workspace: Workspace, rule_id: int, **columns: object) -> None:
    with workspace.write() as session:
        rules.change(session, rule_id, **columns)


def _today(workspace: Workspace, rule_id: int) -> RuleRow | None:
    """None if it has been removed."""
    return next((rule for rule in list_rules(workspace) if rule["rule"] == rule_id), None)


class RetrainResult(TypedDict):
    runs: list[RuleRun]
    ok: bool
    problems: list[str]


def retrain_if_due(workspace: Workspace, request: RetrainRequest, progress: Progress = silent) -> RetrainResult:
    """A rule that fails stays due. Where every rule is asked for, it does not keep the others from running."""
    finished = []
    problems = []
    with FileLock(workspace.folder("jobs") / "retrain.lock"):
        began = time.time()
        for rule_id in [request.rule] if request.rule else [rule["rule"] for rule in list_rules(workspace)]:
            rule = _today(workspace, rule_id)  # its datasets may have been renamed while the last rule trained
            if not rule or not rule["due"]:
                continue
            try:
                _keep(workspace, rule_id, last_run=_retrain(workspace, rule, progress), settled_at=began)
                finished.append(rule_id)
            except CuratorError as error:
                _keep(workspace, rule_id, last_run={"message": f"failed: {error}"})
                if request.rule:
                    raise
                problems.append(f"rule {rule_id} failed: {error}")
        runs = [rule["last"] for rule in list_rules(workspace) if rule["last"] and rule["rule"] in finished]
    return RetrainResult(runs=runs, ok=not problems, problems=problems)
