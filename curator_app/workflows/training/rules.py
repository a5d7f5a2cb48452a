"""Rules that start a retraining. Whether one is due is read from the database alone, so it survives any restart."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import NotRequired, TypedDict

from filelock import FileLock

from curator_app import jobs
from curator_app.workflows.request import Request
from db import models, rules, snapshots
from db.tables.models import Rule
from db.tally import dataset_ids, dataset_names
from db.workspace import Session, Workspace
from landmarks.errors import CuratorError
from landmarks.wording import joined
from training.cascade.settings import preset
from training.progress import Progress, silent

_RETRY_SECONDS = 600  # after a retraining failed or was cancelled
QUIET_SECONDS = 4  # the app waits for such a pause, so that a burst of changes gives one run


@dataclass(frozen=True)
class Trigger:
    when: str
    count: Callable[[Session, float, list[str]], float]  # what has happened since a time, in some datasets
    unit: str = ""  # of its amount, if it has one


KINDS = {
    "changes": Trigger("after {amount:g} new verdicts or edits", rules.changes_since, "verdicts or edits"),
    "session": Trigger(
        "when a review session ends", lambda session, since, _: rules.sessions_ended_since(session, since)
    ),
    "labelling": Trigger("when labelling ends", lambda session, since, _: rules.labellings_since(session, since)),
    "schedule": Trigger("every {amount:g} hours", lambda session, since, _: (time.time() - since) / 3600, "hours"),
}


class Training(TypedDict):
    method: str
    preset: str
    datasets: NotRequired[list[str]]


class RuleRow(TypedDict):
    rule: int
    when: str
    due: bool
    last: str
    method: str
    preset: str
    datasets: list[str]  # those that are still there; all, if it names none
    deleted_datasets: list[str]
    done: float
    amount: float
    progress: str


def describe(rule: Rule) -> str:
    return KINDS[rule.kind].when.format(amount=rule.amount)


def add_rule(workspace: Workspace, kind: str, amount: float, training: Training) -> Rule:
    """Adding a rule that is there already changes nothing."""
    if kind not in KINDS:
        raise CuratorError(f"unknown rule '{kind}'; choose from {', '.join(KINDS)}")
    if not 0 < amount < float("inf"):
        raise CuratorError("a rule's amount must be above 0")
    preset(training["method"], training["preset"])
    amount = amount if KINDS[kind].unit else 1
    with workspace.write() as session:
        dataset_ids(session, training.get("datasets") or [])
        for earlier in rules.all_rules(session):
            if (earlier.kind, earlier.amount, earlier.training) == (kind, amount, training):
                return earlier
        session.add(rule := Rule(kind=kind, amount=amount, training=training, settled_at=time.time()))
    return rule


def remove_rule(workspace: Workspace, rule_id: int) -> None:
    with workspace.write() as session:
        if not (rule := next((rule for rule in rules.all_rules(session) if rule.id == rule_id), None)):
            raise CuratorError(f"there is no rule {rule_id}")
        session.delete(rule)


def _state(session: Session, rule: Rule) -> RuleRow:
    trigger = KINDS[rule.kind]
    named = rule.training.get("datasets") or []
    existing = set(dataset_names(session).values())
    datasets = [name for name in named if name in existing]
    is_paused = bool(named) and not datasets
    amount = rule.amount if trigger.unit else 1
    done = 0 if is_paused else min(trigger.count(session, rule.settled_at, datasets), amount)
    if is_paused:
        progress = f"paused, since {joined(named)} {'was' if len(named) == 1 else 'were'} deleted"
    elif trigger.unit:
        progress = f"{int(10 * done) / 10:g} of {amount:g} {trigger.unit}"
    else:
        progress = "due" if done else "waiting"
    return {
        "rule": rule.id,
        "when": describe(rule),
        "due": done >= amount,
        "last": rule.outcome,
        "method": rule.training["method"],
        "preset": rule.training["preset"],
        "datasets": datasets,
        "deleted_datasets": [name for name in named if name not in existing],
        "done": done,
        "amount": amount,
        "progress": progress,
    }


def list_rules(workspace: Workspace) -> list[RuleRow]:
    with workspace.read() as session:
        return [_state(session, rule) for rule in rules.all_rules(session)]


def ready(workspace: Workspace) -> bool:
    """Whether a rule is due, no one has just changed anything, and no retraining is under way or has just failed."""
    with workspace.read() as session:
        changed = rules.last_action_at(session)
        rested = [rule for rule in rules.all_rules(session) if time.time() - (rule.failed_at or 0) > _RETRY_SECONDS]
        due = any(_state(session, rule)["due"] for rule in rested)
    if not due or time.time() - changed < QUIET_SECONDS:
        return False
    last = next(iter(jobs.recent(workspace, "retrain", limit=1)), None)
    return (
        not last
        or last.state == "done"
        or (last.state not in jobs.ACTIVE and time.time() - (last.ended_at or 0) > _RETRY_SECONDS)
    )


class Run(TypedDict):
    rule: int
    model: str | None
    promoted: bool
    verdict: str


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


def _retrain(workspace: Workspace, rule: RuleRow, progress: Progress) -> Run:
    from curator_app.workflows.models import registry
    from curator_app.workflows.models.snapshots import freeze, snapshot_rule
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
    )
    taken = snapshot_rule(workspace, request.datasets, scheme)
    settings = students.recipe_of(workspace, request, taken).settings
    snapshot = freeze(workspace, taken).snapshot
    with workspace.read() as session:
        alike = [model for model in models.trained_on_labels(session, snapshot.digest) if model.settings == settings]
    for same in alike:
        if "promoted" in same.report:
            verdict = f"nothing to do: {same.name} was trained on these very labels, with these settings"
            return {"rule": rule["rule"], "model": None, "promoted": False, "verdict": verdict}
        if same.snapshot_id == snapshot.id:  # a run that was stopped before its comparison
            request = replace(request, name=same.name)
    result = students.train(workspace, request, progress)
    return {"rule": rule["rule"], "model": request.name, "promoted": result["promoted"], "verdict": result["verdict"]}


@dataclass(frozen=True)
class RetrainRequest(Request):
    job = "retrain"


class RetrainResult(TypedDict):
    runs: list[Run]
    ok: bool
    problems: list[str]


def retrain_if_due(workspace: Workspace, request: RetrainRequest, progress: Progress = silent) -> RetrainResult:
    """A rule that fails stays due, and does not keep the others from running."""
    runs = []
    problems = []
    with FileLock(workspace.folder("jobs") / "retrain.lock"):
        began = time.time()
        for rule in [rule for rule in list_rules(workspace) if rule["due"]]:
            try:
                runs.append(run := _retrain(workspace, rule, progress))
            except CuratorError as error:
                problems.append(f"rule {rule['rule']} failed: {error}")
                with workspace.write() as session:
                    rules.change(session, rule["rule"], failed_at=time.time(), outcome=f"failed: {error}")
                continue
            outcome = f"{run['model']}: {run['verdict']}" if run["model"] else run["verdict"]
            with workspace.write() as session:
                rules.change(session, rule["rule"], settled_at=began, failed_at=None, outcome=outcome)
    return {"runs": runs, "ok": not problems, "problems": problems}
