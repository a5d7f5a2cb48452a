"""Faces as the gallery and the editor show them."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from curator_app.workflows.datasets.schemes import chosen_scheme, schemes_of, working_scheme
from curator_app.workflows.labels.editing import Points, as_array
from curator_app.workflows.labels.history import Event, Listed, action_story, events_of, listed, what_changed
from curator_app.workflows.labels.learning import assisted_fit
from curator_app.workflows.labels.overlays import runs_of
from curator_app.workflows.pictures import THUMBNAIL_CONTEXT, brightened, face_frame, shrunk
from db import changes, gallery, queues, reviews, scores, undo
from db.changes import FaceVersion
from db.faces import FaceFilter
from db.queues import SessionSummary
from db.store import StoredImage, digest_of
from db.tables.faces import Face, Photo
from db.tables.reviews import VerdictEvent
from db.workspace import Session, Workspace
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.files import write_whole
from landmarks.geometry import align, box_centre, box_size, present
from landmarks.images import encode_image, warp
from landmarks.label import Label, indices_of
from landmarks.places import usual_places
from landmarks.schemes import Scheme
from landmarks.vocabulary import Source, Split, Verdict

_THUMBNAIL = 256
_LARGEST = 4096
_WORTH_CACHING = 1e6  # pixels; a smaller picture is read as quickly as its thumbnail
_HELD = 12  # faces that a reviewer holds ahead


class VideoOrigin(TypedDict):
    """Where a photo is from, if that is a video."""

    video: str
    time: float | None  # in seconds
    chosen_for: str | None


class PhotoView(TypedDict):
    photo_id: int
    name: str
    size: list[int]
    picture: str
    frame: VideoOrigin | None


class FaceView(PhotoView):
    id: int
    version: FaceVersion
    thumbnail: str
    box: list[float]
    split: Split
    domain: str
    pose: dict[str, float]
    scheme: str
    source: Source | None
    made_by: str | None
    confidence: float | None
    points: Listed
    ghosts: Listed | None  # a place for every point, if any is hidden
    covered: list[int]
    pinned: list[int]
    by_people: int  # how many of its points
    by_model: bool  # a teacher wrote this version, and no one has judged it
    verdict: Verdict
    judged_by: str
    judged_because: str
    conflict: bool
    score: float | None  # None until its label has been scored
    reason: str
    suspects: list[int]


class Drawing(TypedDict):
    names: list[str]
    lines: list[list[int]]
    parts: dict[str, list[int]]
    mirror: list[int] | None
    converts_to: str | None  # the working scheme, if it has some of these points and others too


class Views(TypedDict):
    faces: list[FaceView]
    schemes: dict[str, Drawing]
    context: float  # box sizes across a thumbnail
    photo: NotRequired[PhotoView]
    held: NotRequired[list[int]]
    summary: NotRequired[SessionSummary]


def _ghosts(known: Array, scheme: Scheme, box: Array) -> Array:
    """Somewhere to show hidden points: where a model put them, or else where the mean face has them."""
    mean = usual_places(scheme)
    if (present(mean) & present(known)).sum() >= 2:
        guess = align(mean, known)
    else:
        guess = mean * box_size(box) + box_centre(box)
    # Points that the mean face lacks stand in a ring, so that each can be picked up.
    angles = np.linspace(0, 2 * np.pi, len(scheme), endpoint=False)
    ring = box_centre(box) + box_size(box) / 3 * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(present(known)[:, None], known, np.where(present(guess)[:, None], guess, ring))


def _photo_view(shown: Face | Photo, photo: Photo) -> PhotoView:
    return PhotoView(
        photo_id=photo.id,
        name=shown.name,
        size=[shown.image.width, shown.image.height],
        picture=f"/api/picture/{photo.id}?v={shown.image.digest[:16]}",
        frame=VideoOrigin(video=photo.video, time=photo.video_time, chosen_for=photo.chosen_for)
        if photo.video
        else None,
    )


def _face_view(face: Face, scheme: Scheme, pinned: list[int], verdict: VerdictEvent | None) -> FaceView:
    label = face.annotation.label if face.annotation else Label.unplaced(len(scheme))
    angles = {"yaw": face.yaw, "pitch": face.pitch, "roll": face.roll}
    return FaceView(
        **_photo_view(face, face.photo),
        id=face.id,
        version=FaceVersion.of(face),
        thumbnail=f"/api/thumbnail/{face.id}?v={_cut_key(face)}",
        box=face.box,
        split=face.split,
        domain=face.domain,
        pose={name: angle for name, angle in angles.items() if angle is not None},
        scheme=scheme.name,
        source=face.source,
        made_by=face.annotation.made_by if face.annotation else None,
        confidence=face.confidence,
        points=listed(label.points),
        ghosts=listed(_ghosts(label.places, scheme, np.array(face.box))) if label.hidden.any() else None,
        covered=indices_of(label.covered),
        pinned=pinned,
        by_people=int(label.by_people.sum()),
        by_model=face.source == Source.TEACHER and not verdict and not (face.annotation and face.annotation.change_id),
        verdict=face.verdict,
        judged_by=verdict.author if verdict else "",
        judged_because=verdict.reason if verdict else "",
        conflict=face.conflict,
        score=face.score if face.ranked else None,
        reason=face.reason if face.ranked else "",
        suspects=face.suspects,
    )


def _drawing(scheme: Scheme, chosen: Scheme | None) -> Drawing:
    mirror = None if scheme.mirror is None else scheme.mirror.tolist()
    target = chosen.name if chosen and 0 < scheme.shared_with(chosen) < len(chosen) else None
    return Drawing(names=scheme.points, lines=runs_of(scheme), parts=scheme.parts, mirror=mirror, converts_to=target)


def _views(workspace: Workspace, session: Session, faces: Sequence[Face]) -> Views:
    known = schemes_of(workspace)
    chosen = chosen_scheme(workspace, known)
    used = {name: known[name] if name else working_scheme(workspace) for name in {face.scheme for face in faces}}
    pins = reviews.pins_of(session, [face.annotation for face in faces if face.annotation])
    verdicts = gallery.verdicts_of(session, faces)
    return Views(
        faces=[
            _face_view(face, used[face.scheme], pins.get(face.annotation_id or 0, []), verdicts.get(face.id))
            for face in faces
        ],
        schemes={scheme.name: _drawing(scheme, chosen) for scheme in used.values()},
        context=THUMBNAIL_CONTEXT,
    )


def describe(workspace: Workspace, ids: Sequence[int], known: Mapping[int, FaceVersion] | None = None) -> Views:
    """These faces, but for those whose `known` version is still current."""
    with workspace.read() as session:
        faces = gallery.faces_in_full(session, ids)
        return _views(
            workspace, session, [face for face in faces if (known or {}).get(face.id) != FaceVersion.of(face)]
        )


def deal(workspace: Workspace, queue_id: int, holder: str, known: Mapping[int, FaceVersion] | None = None) -> Views:
    """The faces that a person now holds in a session, and its progress."""
    with workspace.write() as session:
        if not (queue := queues.find_queue(session, queue_id)):
            raise CuratorError("this session has been removed")
        held = [] if queue.ended_at else queues.claim(session, queue, holder, _HELD)
    views = describe(workspace, held, known)
    views["held"] = held
    with workspace.read() as session:
        views["summary"] = queues.queue_summary(session, queue)
    return views


def photo_view(workspace: Workspace, photo_id: int) -> Views:
    """A photo, and the faces that it has so far."""
    with workspace.read() as session:
        photo = reviews.get_photo(session, photo_id)
        views = _views(workspace, session, gallery.faces_of_photo(session, photo_id))
        views["photo"] = _photo_view(photo, photo)
        return views


def next_undo(workspace: Workspace, name: str) -> str | None:
    """What a person's Undo would take back now."""
    with workspace.read() as session:
        return action_story(session, undo.next_undo(session, name, None))


def outcome(workspace: Workspace, token: str, ids: Sequence[int]) -> tuple[str | None, dict[int, FaceVersion]]:
    """What an action was, and the version in which it left each of these faces, for its author's next write to name."""
    with workspace.read() as session:
        change = changes.find_entry(session, token)
        return action_story(session, change), changes.read_versions_left(session, change.id, ids) if change else {}


def why_late(workspace: Workspace, face_id: int) -> str:
    """What happened to a face while a late edit of it was being made."""
    with workspace.read() as session:
        return what_changed(session, reviews.get_face(session, face_id))


def browse(
    workspace: Workspace, where: FaceFilter, order: str, size: int, after: gallery.Cursor | None = None
) -> gallery.Page:
    """One page of the gallery."""
    with workspace.read() as session:
        return gallery.page_of(session, where, order, size, after)


def count_unscored(workspace: Workspace, where: FaceFilter) -> int:
    """How many of a filter's labels wait for a score."""
    with workspace.read() as session:
        return scores.count_unscored(session, where)


def sample(workspace: Workspace, where: FaceFilter, size: int) -> tuple[int, list[int], int]:
    """How many faces a bulk accept would take, some from all over them, and the id of the workspace's newest label."""
    wanted = ~queues.is_in_test_set()
    with workspace.read() as session:
        newest = reviews.newest_label(session)
        some = [face.id for face in gallery.scattered(session, where, size, wanted)]
        return gallery.count_matching(session, where, wanted), some, newest


def _cut_key(face: Face) -> str:
    return digest_of(f"{face.image.digest}{face.box}".encode())[:24]


def thumbnail(workspace: Workspace, face_id: int) -> bytes:
    """A square JPEG around a face's box, brightened if it is dark."""
    with workspace.read() as session:
        face = reviews.get_face(session, face_id)
        image = StoredImage.of(workspace.root, face.image)
    kept = workspace.cache_path("thumbnails", _cut_key(face)[:2], _cut_key(face))
    if kept.exists():
        return kept.read_bytes()
    cut = warp(image.pixels(), face_frame(np.array(face.box), _THUMBNAIL), _THUMBNAIL)
    made = encode_image(brightened(cut), quality=88)
    if face.image.width * face.image.height > _WORTH_CACHING:
        write_whole(kept, made)
    return made


def picture(workspace: Workspace, photo_id: int, longest: int = _LARGEST) -> bytes:
    """At its full size it is as stored, for the editor to light. A smaller one is brightened if it is dark."""
    with workspace.read() as session:
        pixels = StoredImage.of(workspace.root, reviews.get_photo(session, photo_id).image).pixels()
    return shrunk(pixels if longest == _LARGEST else brightened(pixels), longest)


def history(workspace: Workspace, face_id: int, with_points: bool = False) -> list[Event]:
    """A face's labels and verdicts, oldest first."""
    with workspace.read() as session:
        return events_of(session, reviews.get_face(session, face_id), with_points)


def refit(workspace: Workspace, scheme_name: str, start: Points, pinned: Points) -> Listed:
    """Assisted fit: the (L, 2) points `start`, moved to suit those that `pinned` places. Both are in pixels."""
    scheme = schemes_of(workspace)[scheme_name]
    return listed(assisted_fit(workspace, scheme, as_array(start, scheme), as_array(pinned, scheme)))


def faceless_photos(workspace: Workspace, limit: int, after: int = 0) -> list[Photo]:
    """Photos in which the detector found no face, from the id `after` on."""
    with workspace.read() as session:
        return list(gallery.faceless_photos(session, limit, after))
