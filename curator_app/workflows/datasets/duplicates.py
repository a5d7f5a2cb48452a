"""Finding copies of pictures, recognising a model's training pictures, and acting on groups of copies."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, groupby, islice
from typing import Any, TypedDict

import numpy as np

from curator_app.workflows.datasets.schemes import schemes_of
from db import copies
from db.copies import Copy, Signable, SignatureRow
from db.faces import FaceFilter, FaceRow, batches, read_faces
from db.leaks import mark_leaks
from db.store import StoredImage
from db.tables.faces import Face, Image
from db.tally import dataset_ids
from db.workspace import Session, Workspace
from labeling.duplicates import (
    FACES,
    PICTURES,
    SIGNATURE_BYTES,
    Likeness,
    components,
    confirmed_links,
    distance,
    face_detail,
    face_signature,
    nearest_distances,
)
from labeling.same_pixels import FaceDetail, same_face, same_picture, thumbnail
from landmarks.arrays import Array
from landmarks.errors import CuratorError
from landmarks.vocabulary import Split
from training.progress import Progress, silent
from training.threads import in_threads

_SHARE = 100_000  # signatures read at a time, so that memory does not follow the workspace
_KINDS: dict[str, tuple[Signable, Likeness]] = {"pictures": (Image, PICTURES), "faces": (Face, FACES)}
_PAIRS_AT_ONCE = 1000  # whose pixels are in memory
# In bits. Strangers' faces under one hard light come as near as 39, so a face beyond that needs its picture to match.
_CERTAIN_FACE = 32
_CERTAIN_PICTURE = 20
_SUBJECT_BYTES = 8
_KEPT_SEARCHES = 16  # a page asks the same again at each click


def _as_array(hashes: Iterable[bytes], width: int = SIGNATURE_BYTES) -> Array:
    return np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, width)


def _shares(workspace: Workspace, table: Signable, compared: bool) -> Iterator[list[SignatureRow]]:
    after = 0
    while True:
        with workspace.read() as session:
            share = copies.signatures(session, table, compared, after, _SHARE)
        if share:
            yield share
        if len(share) < _SHARE:
            return
        after = share[-1].id


def _sign_faces(workspace: Workspace, face_ids: list[int], progress: Progress) -> None:
    """A face whose picture cannot be read stays unsigned, and is tried again next time."""
    schemes = schemes_of(workspace)

    def signed(rows: list[FaceRow]) -> list[tuple[int, int | None, bytes]]:
        try:
            pixels = rows[0].image.pixels()
            return [
                (row.id, row.annotation_id, face_signature(pixels, np.asarray(row.points), schemes[str(row.scheme)]))
                for row in rows
            ]
        except CuratorError:
            return []

    done = 0
    for some in batches(face_ids):
        with workspace.read() as session:
            rows = read_faces(session, workspace.root, FaceFilter(ids=some, labelled=True))
        by_picture = (list(own) for _, own in groupby(rows, lambda row: row.image_id))
        if found := list(chain.from_iterable(in_threads(signed, by_picture))):
            with workspace.write() as session:
                copies.sign_faces(session, found)
        done += len(some)
        progress(done / len(face_ids), "Looking for copies")


class _PixelCheck:
    """Confirms the pairs of pictures, or of faces, that their hashes propose."""

    def __init__(self, workspace: Workspace, table: Signable) -> None:
        self.workspace = workspace
        self.table = table
        self.unreadable: set[int] = set()  # they are compared again next time

    def _readers(self, ids: set[int]) -> dict[int, Callable[[], Any]]:
        schemes = schemes_of(self.workspace)

        def of_picture(image: StoredImage) -> Array:
            return thumbnail(image.pixels())

        def of_face(row: FaceRow) -> FaceDetail:
            return face_detail(row.image.pixels(), np.asarray(row.points), schemes[str(row.scheme)])

        with self.workspace.read() as session:
            if self.table is Image:
                images = copies.stored_images(session, self.workspace.root, ids)
                return {key: partial(of_picture, image) for key, image in images.items()}
            rows = read_faces(session, self.workspace.root, FaceFilter(ids=sorted(ids), labelled=True))
        return {row.id: partial(of_face, row) for row in rows}

    def _confirm_some(self, pairs: list[list[int]]) -> list[bool]:
        readers = self._readers(set(chain.from_iterable(pairs)))
        pixels = {}
        same = same_picture if self.table is Image else same_face

        def read(key: int) -> None:
            try:
                pixels[key] = readers[key]()
            except CuratorError:
                self.unreadable.add(key)

        def compare(pair: list[int]) -> bool:
            return all(key in pixels for key in pair) and same(pixels[pair[0]], pixels[pair[1]])

        list(in_threads(read, readers))
        return list(in_threads(compare, pairs))

    def confirm(self, ids: Array, pairs: Array) -> Array:
        """Which of (P, 2) indices into `ids` show the same pixels."""
        answers = map(self._confirm_some, batches(ids[pairs].tolist(), _PAIRS_AT_ONCE))
        return np.fromiter(chain.from_iterable(answers), bool)


def _links(workspace: Workspace, table: Signable, likeness: Likeness, check: _PixelCheck) -> Iterator[Array]:
    """(P, 2) ids of pictures, which chain those that are new, or have a new label, to their copies."""
    fresh = list(chain.from_iterable(_shares(workspace, table, compared=False)))
    if not fresh:
        return
    earlier = _shares(workspace, table, compared=True)
    for old in chain([next(earlier, [])], earlier):
        rows = fresh + old
        numbers: dict[str | None, int] = {None: 0}
        links = confirmed_links(
            _as_array(row.signature for row in rows),
            len(fresh),
            likeness,
            partial(check.confirm, np.array([row.id for row in rows])),
            groups=np.array([row.group for row in rows]),
            apart=np.array([numbers.setdefault(row.apart, len(numbers)) for row in rows]),
        )
        yield np.array([row.image_id for row in rows])[links]


def _linked_groups(links: Iterable[Array]) -> list[list[int]]:
    image_ids, indices = np.unique(np.concatenate([np.zeros((0, 2), int), *links]), return_inverse=True)
    groups = defaultdict(list)
    for image_id, group in zip(image_ids.tolist(), components(len(image_ids), indices.reshape(-1, 2)), strict=True):
        groups[group].append(image_id)
    return list(groups.values())


def find_duplicates(workspace: Workspace, progress: Progress = silent) -> int:
    """Compare whatever pictures and labels are new with all others, and hold back the faces that now leak.

    Returns how many pictures were found to be copies. With nothing new, it returns at once.
    """
    with workspace.read() as session:
        pending = {table: copies.not_compared(session, table) for table, _ in _KINDS.values()}
        groups = copies.named_as_copies(session, pending[Image])
    if not any(pending.values()):
        return 0
    _sign_faces(workspace, [key for key, (_, signature) in pending[Face].items() if signature is None], progress)
    checks = {table: _PixelCheck(workspace, table) for table in pending}
    for table, likeness in _KINDS.values():
        groups += _linked_groups(_links(workspace, table, likeness, checks[table]))
    with workspace.write() as session:
        found = sum(copies.join_copies(session, group) for group in groups)
    settle_leaks(workspace, {image for rows in pending.values() for image, _ in rows.values()}.union(*groups))
    for table, rows in pending.items():
        unreadable = checks[table].unreadable
        with workspace.write() as session:
            copies.mark_compared(session, table, unreadable, compared=False)
        for some in batches(rows.keys() - unreadable, 10_000):
            with workspace.write() as session:
                copies.mark_compared(session, table, some)
    return found


def settle_leaks(workspace: Workspace, image_ids: Iterable[int]) -> None:
    """In short transactions, so that reviewers do not wait."""
    settled: set[int] = set()
    for some in batches((key for key in sorted(image_ids) if key not in settled), 2000):
        with workspace.write() as session:
            settled |= mark_leaks(session, some)


def _hashed(subject: str) -> bytes:
    return hashlib.sha256(subject.encode()).digest()[:_SUBJECT_BYTES]


def fingerprints(workspace: Workspace, image_ids: Iterable[int]) -> dict[str, Array]:
    """Hashes by which `recognise` knows these pictures again, in any workspace. No picture can be made from them."""
    find_duplicates(workspace)
    ids = set(image_ids)
    with workspace.read() as session:
        subjects = {_hashed(name) for name, _ in copies.shared_subjects(session, ids)}
        signed = {kind: copies.signatures_in(session, table, ids) for kind, (table, _) in _KINDS.items()}
        return {
            "digests": _as_array(sorted(copies.digests_of(session, ids).values())),
            "subjects": _as_array(sorted(subjects), _SUBJECT_BYTES),
        } | {kind: _as_array(sorted(row.signature for row in rows)) for kind, rows in signed.items()}


@lru_cache(_KEPT_SEARCHES)
def _nearest(kind: str, packed: bytes, rows: tuple[SignatureRow, ...]) -> dict[int, float]:
    """For each picture of these rows that is near one of the packed signatures, the least distance in bits."""
    distances = nearest_distances(_as_array(row.signature for row in rows), _as_array([packed]), _KINDS[kind][1])
    near = [(bits, row.image_id) for row, bits in zip(rows, distances.tolist(), strict=True) if bits < np.inf]
    return {image_id: bits for bits, image_id in sorted(near, reverse=True)}


def _matching_hashes(session: Session, prints: Mapping[str, Array], among: set[int], held: set[int]) -> set[int]:
    """Those of some pictures that match the hashes so closely that no pixels are needed, but for the `held` ones'."""
    nearest = {}
    for kind, (table, _) in _KINDS.items():
        left_out = {row.signature for row in copies.signatures_in(session, table, held)}
        known = b"".join(hashed for hashed in map(bytes, prints[kind]) if hashed not in left_out)
        nearest[kind] = _nearest(kind, known, tuple(copies.signatures_in(session, table, among)))
    return {
        image_id
        for image_id, bits in nearest["faces"].items()
        if bits <= _CERTAIN_FACE or nearest["pictures"].get(image_id, np.inf) <= _CERTAIN_PICTURE
    }


def recognise(workspace: Workspace, prints: Mapping[str, Array], among: Iterable[int]) -> set[int]:
    """Those of some pictures that these `fingerprints` are of, or are their copies, or show their subjects.

    Where the workspace holds a fingerprinted picture, its pixels decide what is a copy of it. Hashes alone speak for
    the others, and then the face must match, since a fixed camera gives strangers the same hash of the picture.
    """
    find_duplicates(workspace)
    wanted = set(among)
    digests, subjects = (set(map(bytes, prints[name])) for name in ("digests", "subjects"))
    with workspace.read() as session:
        relatives = copies.related_images(session, wanted)
        found = {key for key, digest in copies.digests_of(session, relatives).items() if digest in digests}
        found |= {key for name, key in copies.shared_subjects(session, relatives) if _hashed(name) in subjects}
        if resembling := _matching_hashes(session, prints, relatives - found, held=set()):
            found |= _matching_hashes(session, prints, resembling, held=copies.with_digests(session, digests))
        return wanted & copies.related_images(session, found)


def list_groups(workspace: Workspace, dataset: str | None = None, limit: int = 1000) -> list[list[Copy]]:
    """Groups of copies, those that cross a split first."""
    find_duplicates(workspace)
    with workspace.read() as session:
        return copies.copy_groups(session, dataset_ids(session, [dataset])[0] if dataset else None, limit)


class PairedPhoto(TypedDict):
    dataset: str
    image: str
    split: Split
    photo: int


class Pair(TypedDict):
    first: PairedPhoto
    second: PairedPhoto
    distance: int
    crosses: bool


def _pairs(group: Sequence[Copy]) -> Iterator[Pair]:
    for other in group[1:]:
        a, b = sorted((group[0], other))
        first, second = (PairedPhoto(dataset=c.dataset, image=c.name, split=c.split, photo=c.photo) for c in (a, b))
        yield Pair(first=first, second=second, distance=distance(a.signature, b.signature), crosses=a.split != b.split)


def list_duplicates(workspace: Workspace, limit: int = 1000) -> list[Pair]:
    """Each copy beside the most held-out photo of its group, those that cross a split first."""
    pairs = chain.from_iterable(map(_pairs, list_groups(workspace, limit=limit)))
    return list(islice(sorted(pairs, key=lambda pair: (not pair["crosses"], pair["distance"])), limit))
