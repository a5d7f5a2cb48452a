"""Sessions, the gallery's pages, and a guided test set."""

import time

import pytest
from sqlalchemy import update

from curator_app.workflows.admin import accounts
from curator_app.workflows.admin.accounts import User
from curator_app.workflows.datasets import erasing, undoing
from curator_app.workflows.labels import face_views, reviewing
from curator_app.workflows.labels.guided_test_set import plan_test_set, start_test_set
from curator_app.workflows.labels.reviewing import Reviewer
from db import queues
from db.faces import ORDERS, FaceFilter
from db.rules import sessions_ended_since
from db.tables.faces import Face
from landmarks.errors import CuratorError
from tests.helpers import rows_of, snapshot_ids


def start(workspace, name, limit, **options):
    reviewing.start_session(workspace, name, FaceFilter(["dark"]), "least trusted", limit, **options)
    return reviewing.find_session(workspace, name).id


def held(workspace, queue, holder):
    return face_views.deal(workspace, queue, holder)["held"]


def summary(workspace, *keys):
    return [reviewing.sessions(workspace)[0][key] for key in keys]


def test_a_session_is_shared_resumed_and_summed_up(any_workspace, monkeypatch):
    queue = start(any_workspace, "dark ones", 20)
    ann, bob = (Reviewer(any_workspace, name, queue) for name in ("ann", "bob"))
    hers, his = held(any_workspace, queue, "ann"), held(any_workspace, queue, "bob")
    assert (len(hers), len(his), set(hers) & set(his), held(any_workspace, queue, "ann")) == (12, 8, set(), hers)
    assert hers[0] == min(rows_of(any_workspace, "dark"), key=lambda row: (row.confidence, -row.id)).id

    later = time.time() + queues.HOLD_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert held(any_workspace, queue, "bob") == his + hers[:4]
    assert held(any_workspace, queue, "ann") == hers[4:]
    monkeypatch.undo()

    (expected,) = summary(any_workspace, "wrong_left")
    ann.judge(dict.fromkeys(hers), "accepted")
    assert summary(any_workspace, "wrong_left")[0] <= expected / 2
    bob.skip(his[0])
    bob.judge(dict.fromkeys(his[1:]), "rejected")
    assert summary(any_workspace, "accepted", "rejected", "skipped", "open", "ended") == [12, 7, 1, 0, True]
    ann.undo()
    assert summary(any_workspace, "open", "ended") == [12, False]
    ann.redo()
    reviewing.end_session(any_workspace, "dark ones", resume=True)
    assert held(any_workspace, queue, "bob") == his[:1]


def test_a_face_is_dealt_to_one_person_across_sessions_until_they_sign_out(any_workspace):
    first, second = (start(any_workspace, name, 20) for name in ("first", "second"))
    hers, his = held(any_workspace, first, "ann"), held(any_workspace, second, "bob")
    assert (len(his), set(hers) & set(his)) == (8, set())
    assert held(any_workspace, second, "ann") == hers
    accounts.set_account(any_workspace, "ann", "a long password")
    accounts.sign_out(any_workspace, accounts.sign_in(any_workspace, "ann", "a long password"))
    assert held(any_workspace, second, "bob") == his + hers[:4]


def test_the_wrong_labels_left_follow_the_scores_of_now(workspace):
    def score_all(score):
        with workspace.write() as session:
            session.execute(update(Face).values(score=score))

    score_all(0.9)
    start(workspace, "long", 20)
    assert summary(workspace, "wrong_left") == [18]
    score_all(0.1)
    assert summary(workspace, "wrong_left") == [2]


def test_undo_stays_in_its_session_and_an_ended_one_keeps_its_counts(workspace):
    first = start(workspace, "first", 1)
    (face,) = held(workspace, first, "ann")
    Reviewer(workspace, "ann", first).judge({face: None}, "accepted")
    Reviewer(workspace, "bob").judge({face: None}, "unreviewed")
    assert summary(workspace, "accepted", "ended") == [1, True]
    reviewing.remove_session(workspace, "first")
    with pytest.raises(CuratorError, match="nothing to undo in this session"):
        Reviewer(workspace, "ann", start(workspace, "second", 5)).undo()


def test_a_session_ends_when_its_last_open_face_is_deleted(workspace):
    start(workspace, "dark ones", 5)
    erasing.erase(workspace, "dark")
    assert summary(workspace, "faces", "ended") == [0, True]
    with workspace.read() as session:
        assert sessions_ended_since(session, 0) == 0  # so it starts no retraining


def test_only_its_starter_or_an_administrator_changes_a_session(workspace):
    start(workspace, "hers", 5, author="ann")
    start(workspace, "other", 5)
    bob = User("bob", is_admin=False)
    for change in (reviewing.end_session, reviewing.remove_session):
        with pytest.raises(CuratorError, match="only an administrator or the person who started"):
            change(workspace, "hers", user=bob)
    with pytest.raises(CuratorError, match="already a review session"):
        reviewing.rename_session(workspace, "hers", " other ")
    assert reviewing.end_session(workspace, "hers", user=User("ann", is_admin=False))["ended"]
    with pytest.raises(CuratorError, match="only an administrator"):
        reviewing.end_session(workspace, "hers", resume=True, user=bob)
    assert reviewing.rename_session(workspace, "hers", "ours", User("cy", is_admin=True))["name"] == "ours"


def test_pages_show_every_face_once_while_they_are_judged(any_workspace, me):
    where = FaceFilter(verdicts=["unreviewed"])
    everyone = sorted(row.id for row in rows_of(any_workspace))
    for order in ORDERS:
        pages = [face_views.browse(any_workspace, where, order, 60)]
        while pages[-1].next:
            pages.append(face_views.browse(any_workspace, where, order, 60, pages[-1].next))
        assert sorted(key for page in pages for key in page.ids) == everyone
        assert face_views.browse(any_workspace, where, order, 60, pages[2].previous).ids == pages[1].ids
    me.judge(dict.fromkeys(pages[0].ids), "accepted")
    assert face_views.browse(any_workspace, where, order, 60, pages[0].next).ids == pages[1].ids


def test_a_guided_test_set_takes_what_it_said_and_no_imported_face(any_workspace):
    before = {row.id for row in rows_of(any_workspace, splits=["test"])}
    assert 0 < len(plan_test_set(any_workspace, FaceFilter(), 50).ids) <= 15
    plan = plan_test_set(any_workspace, FaceFilter(), 5)
    with pytest.raises(CuratorError, match="changed since this preview"):
        start_test_set(any_workspace, "own test", FaceFilter(), 6, shown=plan)
    assert start_test_set(any_workspace, "own test", FaceFilter(), 5, shown=plan)["faces"] == 5
    moved = [row for row in rows_of(any_workspace, splits=["test"]) if row.id not in before]
    assert len(moved) == plan.move.faces and {row.source for row in moved} == {"teacher"}
    assert set(plan.ids) <= {row.id for row in moved} - snapshot_ids(any_workspace, min_confidence=0)

    confident = reviewing.confident(FaceFilter(), 0)
    counted, shown, _ = face_views.sample(any_workspace, confident, 100)
    accepted = Reviewer(any_workspace, "ann").accept_confident(FaceFilter(), 0)["faces"]
    assert (len(accepted), accepted) == (counted, sorted(shown)) and set(accepted).isdisjoint(plan.ids)
    queue = reviewing.find_session(any_workspace, "own test").id
    Reviewer(any_workspace, "ann", queue).judge({plan.ids[0]: None}, "rejected")
    undoing.undo(any_workspace)
    assert reviewing.sessions(any_workspace) == []
    assert [row.id for row in rows_of(any_workspace, verdicts=["rejected"])] == plan.ids[:1]
    assert face_views.sample(any_workspace, confident, 100)[0] == 4


@pytest.mark.parametrize("name", ["ann", "nobody"])
def test_tries_to_sign_in_are_slowed_alike_with_and_without_an_account(empty, name, monkeypatch):
    accounts.set_account(empty, "ann", "a long password")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    for expected in ["password is wrong"] * 3 + ["Too many tries. Wait 3 seconds"]:
        with pytest.raises(CuratorError, match=expected):
            accounts.sign_in(empty, name, "a wrong guess")
    now += 3
    assert accounts.sign_in(empty, "ann", "a long password")
