"""What the gallery and the editor ask for.

They go round Streamlit's reruns, so an answer means "it is in the database".
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from curator_app import triggers
from curator_app.server import downloads, messages
from curator_app.server.site import Site, given_name, key_of
from curator_app.workflows.labels import face_views, overlays
from curator_app.workflows.labels.editing import Edit
from curator_app.workflows.labels.reviewing import ActionResult, ChangedSinceSeen, Reviewer
from db.workspace import DatabaseFault, Workspace
from landmarks.errors import CuratorError, describe

STATIC = Path(__file__).parent.parent / "ui" / "static"
_MOST_DESCRIBED = 100  # of an action's faces; more than a page of the gallery
_LARGEST_MESSAGE = 2**20
_LARGEST_ID = 2**31 - 1


class _NotTheirs(CuratorError):
    """An action from another workspace or another person. The browser keeps it until they are back."""


# The browser drops an action that gets a 400 or a 409, and sends any other again.
_STATUSES = {_NotTheirs: 403, ChangedSinceSeen: 409, DatabaseFault: 503, OSError: 503, ValueError: 400}


def _perform(reviewer: Reviewer, action: messages.Action) -> ActionResult:
    match action:
        case messages.Judge():
            return reviewer.judge(action.seen, action.verdict, action.reason, action.token)
        case messages.Edit():
            ((face, seen),) = action.seen.items()
            edit = Edit(action.points, action.box, action.pinned, action.covered, action.mirrored)
            return reviewer.save(face, seen, edit, action.token)
        case messages.Restore():
            return reviewer.restore(action.label, action.token, *action.seen.values())
        case messages.Keep():
            ((face, seen),) = action.seen.items()
            return reviewer.keep_current(face, seen, action.token)
        case messages.Convert():
            ((face, seen),) = action.seen.items()
            return reviewer.convert(face, seen, action.token)
        case messages.Add():
            return reviewer.add_face(action.photo, action.box, action.token)
        case messages.Skip():
            return reviewer.skip(action.face, action.token)
        case messages.Undo():
            return reviewer.undo(action.token)
        case messages.Redo():
            return reviewer.redo(action.token)


def _late(workspace: Workspace, done: ActionResult) -> dict[str, object] | None:
    """If an edit did not become current: its label, for its author to choose, and what came before it."""
    if not done["late"]:
        return None
    ((face, label),) = done["labels"].items()
    return {"lateLabel": label, "message": face_views.why_late(workspace, face)}


def _act(site: Site, name: str, action: messages.Action) -> dict[str, object]:
    workspace = site.workspace
    if action.workspace != key_of(workspace):
        raise _NotTheirs("another workspace is open at this address")
    if site.needs_login and action.reviewer != name:
        raise _NotTheirs(f"{action.reviewer} is no longer signed in")
    reviewer = Reviewer(workspace, name if site.needs_login else given_name(action.reviewer), action.queue)
    done = _perform(reviewer, action)
    if done["labels"]:
        triggers.check(workspace, "learn", "rank")
    shown = done["faces"][:_MOST_DESCRIBED]
    story, versions = face_views.outcome(workspace, done["token"], shown)
    return {
        **face_views.describe(workspace, shown),
        "count": len(done["faces"]),
        "story": story,
        "late": _late(workspace, done),
        "versions": versions,
        "next_undo": face_views.next_undo(workspace, reviewer.name),
    }


def _faces(site: Site, name: str, asked: messages.Faces) -> face_views.Views:
    return _soon_scored(site.workspace, face_views.describe(site.workspace, asked.ids, asked.known))


def _deal(site: Site, name: str, asked: messages.Deal) -> face_views.Views:
    return _soon_scored(site.workspace, face_views.deal(site.workspace, asked.queue, name, asked.known))


def _soon_scored(workspace: Workspace, views: face_views.Views) -> face_views.Views:
    if any(face["source"] and face["score"] is None for face in views["faces"]):
        triggers.check(workspace, "rank")
    return views


# Name -> the message's type, and what answers it for the site and the person's name.
_CALLS: dict[str, tuple[Any, Callable[[Site, str, Any], object]]] = {
    "act": (messages.Action, _act),
    "faces": (messages.Faces, _faces),
    "deal": (messages.Deal, _deal),
    "next_undo": (dict, lambda site, name, _: face_views.next_undo(site.workspace, name)),
    "photo": (messages.Photo, lambda site, _, asked: face_views.photo_view(site.workspace, asked.photo)),
    "history": (messages.History, lambda site, _, asked: face_views.history(site.workspace, asked.face, True)),
    "overlay": (messages.Overlay, lambda site, _, asked: overlays.overlay(site.workspace, asked.face, asked.kind)),
    "refit": (
        messages.Refit,
        lambda site, _, asked: face_views.refit(site.workspace, asked.scheme, asked.start, asked.pinned),
    ),
}


def _call(site: Site, kind: Any, answer: Callable[[Site, str, Any], object]) -> Callable[..., Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        try:
            if int(request.headers.get("content-length", _LARGEST_MESSAGE)) >= _LARGEST_MESSAGE:
                raise CuratorError("the message is too large")
            message = msgspec.json.decode(await request.body(), type=kind)
            return JSONResponse(await run_in_threadpool(answer, site, request.state.user.name, message))
        except ClientDisconnect:  # a tab was closed in the middle of its message
            return Response(status_code=400)
        except tuple(_STATUSES) as error:
            status = next(status for fault, status in _STATUSES.items() if isinstance(error, fault))
            return JSONResponse({"error": describe(error)}, status)

    return respond


def _jpeg(site: Site, make: Callable[[Workspace, int], bytes]) -> Callable[[Request], Response]:
    def send(request: Request) -> Response:
        try:
            picture = make(site.workspace, min(request.path_params["key"], _LARGEST_ID))
        except (CuratorError, OSError) as error:
            return JSONResponse({"error": describe(error)}, 404)
        # By varying with the cookie, the browser's cache shows the next person nothing.
        headers = {"Cache-Control": "private, max-age=600", "Vary": "Cookie"}
        return Response(picture, media_type="image/jpeg", headers=headers)

    return send


def routes(site: Site) -> list[BaseRoute]:
    """The routes beside Streamlit's own: pictures, the editor's calls, downloads and static files."""

    def who(request: Request) -> Response:
        return JSONResponse({"reviewer": request.state.user.name, "workspace": key_of(site.workspace)})

    key_of(site.workspace)  # before two requests can each make one
    return [
        Route("/api/thumbnail/{key:int}", _jpeg(site, face_views.thumbnail)),
        Route("/api/picture/{key:int}", _jpeg(site, face_views.picture)),
        Route("/api/who", who, methods=["POST"]),
        *(Route(f"/api/{name}", _call(site, *call), methods=["POST"]) for name, call in _CALLS.items()),
        downloads.ROUTE,
        Mount("/ui", StaticFiles(directory=STATIC)),
    ]
