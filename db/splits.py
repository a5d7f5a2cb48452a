"""Setting faces aside, with a subject or a video kept on one side."""

import hashlib
from collections.abc import Mapping

VALIDATION_SHARE = 0.07
VALIDATION_LIMIT = 2000


def choose_groups(sizes: Mapping[str, int], wanted: float) -> list[str]:
    """Groups that hold at least `wanted` photos between them, in an order fixed by their names. One is always left."""
    chosen: list[str] = []
    for group in sorted(sizes, key=lambda name: hashlib.sha256(name.encode()).digest())[:-1]:
        if wanted <= 0:
            break
        chosen.append(group)
        wanted -= sizes[group]
    return chosen
