"""Perceptual hashes of pictures and of aligned faces, which propose copies for `same_pixels` to confirm."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from labeling.same_pixels import FACE_CUT, FaceDetail, blurred
from landmarks.arrays import Array
from landmarks.geometry import bounding_box, box_centre, box_sides, box_size, fit_similarity, present, similarity
from landmarks.images import to_grey, warp
from landmarks.mean_face import mean_face
from landmarks.schemes import EYE_CENTRES, IBUG, Scheme

SIGNATURE_BYTES = 32
_TABLES = 128  # choices of bits; two signatures at the greatest distance agree in one of them, nearly always
_NEIGHBOURS = np.arange(-2, 3)  # places in sorted order, so that thousands of like frames cost no more than a few
_PROPOSALS = 3  # for one group in one round
_ROUNDS = 10  # each at least halves the groups that can be joined
_BY_FREQUENCY = sorted(np.ndindex(24, 24), key=lambda pair: (np.hypot(*pair), pair))
_FREQUENCIES: Array = np.array(_BY_FREQUENCY[12:268]).T
_FACE_FREQUENCIES: Array = np.array(_BY_FREQUENCY[6:262]).T
_CUT = 40  # pixels
_CUT_CENTRE = complex(_CUT - 1, _CUT - 1) / 2
_CUT_SPAN = 1.3  # in widths of the brows: tight crops still fill it
_BLANK = 0.1  # grey levels
# Nearly every scheme has these, so a face's labels in two schemes give the same cut.
_ANCHORS = (*EYE_CENTRES, "nose_tip", "left_mouth_corner", "right_mouth_corner")
_INNER_POINTS = IBUG.points[17:]
_FEWEST_ANCHORS = 3


@dataclass(frozen=True)
class Likeness:
    """How a kind of hash is compared."""

    max_distance: int  # of 256 bits, up to which a pair is proposed
    mirror: Array  # the bits that a flip inverts: those of the odd horizontal frequencies


PICTURES = Likeness(62, np.packbits(_FREQUENCIES[1] % 2))  # unrelated pictures differ in about 128
FACES = Likeness(50, np.packbits(_FACE_FREQUENCIES[1] % 2))


def _signs(picture: Array, frequencies: Array) -> bytes:
    return np.packbits(cv2.dct(picture)[tuple(frequencies)] > 0).tobytes()


def signature(image: Array) -> bytes:
    """The signs of a picture's middle frequencies, taken after evening out its light."""
    grey = to_grey(image)
    step = max(1, min(grey.shape) // 512)
    small = cv2.resize(grey[::step, ::step].astype(np.float32), (64, 64), interpolation=cv2.INTER_AREA)
    detail = small - blurred(small, 2.5)
    even = detail / (blurred(np.abs(detail), 4) + 0.3)
    return _signs(even, _FREQUENCIES)


def _aligning(points: Array, scheme: Scheme) -> Array:
    """The similarity that takes a face to its cut. The jaw is left out, as its points slide when the head turns."""
    for names in (_ANCHORS, _INNER_POINTS):
        own = scheme.locate(points, names)
        if present(own).sum() >= _FEWEST_ANCHORS:
            return fit_similarity(own, IBUG.locate(_mean_shape(), names))
    outline = bounding_box(points)
    return similarity(_CUT / _CUT_SPAN / max(box_size(outline), 1), complex(*box_centre(outline)), _CUT_CENTRE)


@cache
def _mean_shape() -> Array:
    """The mean face's (68, 2) points in a cut."""
    shape = mean_face()[:, :2] * [1, -1]  # its y runs upwards
    inner = bounding_box(IBUG.locate(shape, _INNER_POINTS))
    return np.asarray((shape - box_centre(inner)) * _CUT / _CUT_SPAN / box_sides(inner)[0] + (_CUT - 1) / 2)


def _face_cut(image: Array, points: Array, scheme: Scheme, side: int) -> tuple[Array, Array]:
    """The aligned face in (side, side) float32 grey, and the share of each pixel that lies inside the picture."""
    scale = side / _CUT
    matrix = scale * _aligning(points, scheme)
    matrix[:, 2] += (scale - 1) / 2
    cut = warp(image, matrix, side, grey=True)
    inside = warp(np.broadcast_to(np.uint8(255), image.shape[:2]), matrix, side)
    return cut.astype(np.float32), inside.astype(np.float32) / 255


def face_signature(image: Array, points: Array, scheme: Scheme) -> bytes:
    """Like `signature`, of a face that its points have aligned: crops, padding and rotation leave it as it is.

    It is empty where there is nothing to see.
    """
    cut, inside = _face_cut(image, points, scheme, _CUT)

    def smooth(values: Array, sigma: float) -> Array:
        """Over the picture alone, so that its edge draws no line."""
        return np.asarray(blurred(values, sigma) / (blurred(inside, sigma) + 1e-3))

    detail = (smooth(cut, 0.6) - smooth(cut, 3)) * inside
    if inside.mean() < 0.5 or detail.std() < _BLANK:
        return b""
    return _signs(detail / (smooth(np.abs(detail), 4) + 0.3), _FACE_FREQUENCIES)


def face_detail(image: Array, points: Array, scheme: Scheme) -> FaceDetail:
    """What `same_face` compares, of the face with these (L, 2) points."""
    cut, inside = _face_cut(image, points, scheme, FACE_CUT)
    return FaceDetail.of(cut, np.floor(inside))


def distance(first: bytes, second: bytes, kind: Likeness = PICTURES) -> int:
    """The bits in which two signatures differ, mirrored or not."""
    differing = np.frombuffer(first, np.uint8) ^ np.frombuffer(second, np.uint8)
    return int(min(np.bitwise_count(differing ^ flip).sum() for flip in (0, kind.mirror)))


def components(count: int, pairs: Array) -> Array:
    """For (P, 2) pairs of indices, a number for each index that is the same for all that a chain of pairs joins."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and an import's workers only make signatures

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])


def _near_pairs(probes: Array, known: Array, kind: Likeness) -> Iterator[tuple[Array, Array, Array]]:
    """Indices into (N, 32) probes and (M, 32) known signatures of near pairs, with their distances. Pairs may repeat.

    The known ones are sorted by some random bytes, and each probe meets only its neighbours in that order.
    """
    rng = np.random.default_rng(0)
    keyed = np.concatenate([known, known ^ kind.mirror])
    bits = int(np.clip(np.log2(len(keyed) + 1) + 1, 10, 20))
    probe_bytes = probes.T.copy()
    for _ in range(_TABLES):
        columns = rng.choice(SIGNATURE_BYTES, 8, replace=False)
        keys = _sort_keys(keyed, columns)
        order = np.argsort(keys)
        occupied = np.zeros(1 << bits, bool)
        occupied[keys >> (64 - bits)] = True
        first, second, third = probe_bytes[columns[:3]].astype(np.int32)
        prefixes = (first << 16 | second << 8 | third) >> (24 - bits)
        met = np.flatnonzero(occupied.take(prefixes))  # few, when a small import meets a large workspace
        places = np.searchsorted(keys[order], _sort_keys(probes[met], columns))
        left = np.repeat(met, len(_NEIGHBOURS))
        right = order.take(places[:, None] + _NEIGHBOURS, mode="clip").ravel()
        differing = probes.view(np.uint64).take(left, 0) ^ keyed.view(np.uint64).take(right, 0)
        distances = np.bitwise_count(differing) @ np.ones(4, int)
        near = distances <= kind.max_distance
        yield left[near], right[near] % len(known), distances[near]


def _sort_keys(signatures: Array, columns: Array) -> Array:
    return np.asarray(signatures.take(columns, 1).view(">u8").ravel(), np.uint64)


def nearest_distances(probes: Array, known: Array, kind: Likeness) -> Array:
    """For each of (N, 32) probes, the bits to the nearest known signature; infinite above the kind's limit."""
    nearest = np.full(len(probes), np.inf)
    if len(probes) and len(known):
        for left, _, distances in _near_pairs(probes, known, kind):
            np.minimum.at(nearest, left, distances.astype(float))
    return nearest


def _proposals(signatures: Array, asking: Array, groups: Array, apart: Array, kind: Likeness) -> Array:
    """(P, 2) indices: for each group of the asking signatures, a few of the nearest in other groups."""
    count = len(signatures)
    nothing = np.iinfo(np.int64).max
    # A group has a few slots, and each keeps its nearest pair as one number: distance, then the two indices.
    slots = np.full(count * _PROPOSALS, nothing)
    for other, index, distances in _near_pairs(signatures, signatures[asking], kind):
        own = asking[index]
        allowed = (groups[own] != groups[other]) & ((apart[own] == 0) | (apart[own] != apart[other]))
        slot = groups[own] * _PROPOSALS + groups[other] % _PROPOSALS
        pair = np.minimum(own, other) * count + np.maximum(own, other)
        np.minimum.at(slots, slot[allowed], (distances * count**2 + pair)[allowed])
    pairs = np.unique(slots[slots != nothing] % count**2)
    return np.column_stack(np.divmod(pairs, count))


def confirmed_links(
    signatures: Array, fresh: int, kind: Likeness, confirm: Callable[[Array], Array], groups: Array, apart: Array
) -> Array:
    """(P, 2) indices that chain the first `fresh` of (N, 32) signatures to their copies.

    `confirm` takes (P, 2) indices and says which are copies. It is asked a few times a signature, however many are
    alike, so the work grows with N and not N². Those with the same number in `groups` are known as copies already,
    and those with the same number above 0 in `apart` are never linked directly.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    asking = np.arange(fresh)
    links = [np.zeros((0, 2), int)]
    tried: set[tuple[int, ...]] = set()
    for _ in range(_ROUNDS):
        if not len(asking):
            break
        proposed = map(tuple, _proposals(signatures, asking, groups, apart, kind).tolist())
        untried = [pair for pair in proposed if pair not in tried]
        tried.update(untried)
        pairs = np.array(untried, int).reshape(-1, 2)
        links.append(pairs[confirm(pairs)])
        groups = components(len(groups), groups[links[-1]])[groups].astype(int)
        asking = np.flatnonzero(np.isin(groups[:fresh], groups[links[-1]]))  # a group that grew has new neighbours
    return np.concatenate(links)
