"""Near-duplicate pictures: resized, re-compressed, mirrored or darkened."""

import cv2
import numpy as np

from landmarks.arrays import Array
from landmarks.images import to_grey

MAX_DISTANCE = 62  # of 256 bits; unrelated pictures differ in about 128
_TABLES = 128
_BUCKET_LIMIT = 24  # candidates from one bucket, so that thousands of equal frames cost no more than a few
_FREQUENCIES: Array = np.array(sorted(np.ndindex(24, 24), key=lambda pair: (np.hypot(*pair), pair))[12:268]).T
_MIRROR = np.packbits(_FREQUENCIES[1] % 2)  # a flip negates the odd horizontal frequencies


def signature(image: Array) -> bytes:
    """The signs of a picture's middle frequencies, taken after evening out its light."""
    grey = to_grey(image)
    step = max(1, min(grey.shape) // 512)
    small = cv2.resize(grey[::step, ::step].astype(np.float32), (64, 64), interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (0, 0), 2.5)
    even = detail / (cv2.GaussianBlur(np.abs(detail), (0, 0), 4) + 0.3)
    return np.packbits(cv2.dct(even)[tuple(_FREQUENCIES)] > 0).tobytes()


def near_pairs(signatures: Array, fresh: Array) -> Array:
    """(P, 3) rows of index, index and distance, for the pairs that include one of the `fresh` indices.

    Signatures, (N, 32) uint8, meet only where a few random bits of theirs agree, so the work grows with N and not N².
    """
    rng = np.random.default_rng(0)
    keyed = np.concatenate([signatures[fresh], signatures[fresh] ^ _MIRROR])
    owner, bits = np.tile(fresh, 2), int(np.clip(np.log2(len(keyed) + 1) + 1, 10, 20))
    columns, keyed_columns, found = signatures.T.copy(), keyed.T.copy(), [np.zeros((0, 3), int)]
    for _ in range(_TABLES):
        a, b, c = rng.choice(32, 3, replace=False)
        keys, probes = (
            (x[a].astype(np.int32) << 16 | x[b].astype(np.int32) << 8 | x[c]) >> (24 - bits)
            for x in (keyed_columns, columns)
        )
        order = np.lexsort((rng.random(len(keys)), keys))
        sizes = np.bincount(keys, minlength=1 << bits)
        met = np.flatnonzero((sizes > 0).take(probes))  # few, when a small import meets a large workspace
        probes = probes[met]
        taken = np.minimum(sizes[probes], _BUCKET_LIMIT)
        left = np.repeat(met, taken)
        right = order[
            np.repeat((np.cumsum(sizes) - sizes)[probes] - np.cumsum(taken) + taken, taken) + np.arange(len(left))
        ]
        differing = signatures.view(np.uint64).take(left, 0) ^ keyed.view(np.uint64).take(right, 0)
        distance = np.bitwise_count(differing) @ np.ones(4, int)  # each row's sum
        near = (distance <= MAX_DISTANCE) & (left != owner[right])
        found.append(np.column_stack([np.sort([left[near], owner[right[near]]], 0).T, distance[near]]))
    pairs = np.concatenate(found)
    pairs = pairs[np.argsort(pairs[:, 2])]
    return pairs[np.unique(pairs[:, 0] * len(signatures) + pairs[:, 1], return_index=True)[1]]
