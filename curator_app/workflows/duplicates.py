"""Finding and listing near-duplicate pictures."""

from typing import Any

import numpy as np
from sqlalchemy import func, insert, select, update
from sqlalchemy.orm import aliased

from db.faces import batches
from db.splits import mark_leaks
from db.tables import Dataset, Face, Image, NearDuplicate, Photo
from db.workspace import Workspace
from labeling.duplicates import near_pairs


def find_duplicates(workspace: Workspace) -> int:
    """Compare the pictures not yet compared with all others, and flag the faces that now leak.

    Returns the pairs found.
    """
    with workspace.read() as session:
        if not session.scalar(select(Image.id).where(Image.compared.is_(False)).limit(1)):
            return 0
        ids, signatures, compared = [], bytearray(), []
        for row in session.execute(
            select(Image.id, Image.signature, Image.compared).order_by(Image.id),
            execution_options={"yield_per": 10_000},
        ):
            ids.append(row.id)
            signatures += row.signature
            compared.append(row.compared)
    pairs = near_pairs(np.frombuffer(signatures, np.uint8).reshape(-1, 32), np.flatnonzero(~np.array(compared)))
    for some in batches(pairs.tolist(), 400):
        rows = {
            (ids[a], ids[b]): distance
            for first, second, distance in some
            for a, b in ((first, second), (second, first))
        }
        images = {image for image, _ in rows}
        with workspace.write() as session:
            known = session.execute(
                select(NearDuplicate.image_id, NearDuplicate.other_id).where(NearDuplicate.image_id.in_(images))
            )
            if fresh := rows.keys() - set(map(tuple, known)):
                session.execute(
                    insert(NearDuplicate), [{"image_id": a, "other_id": b, "distance": rows[a, b]} for a, b in fresh]
                )
            mark_leaks(session, select(Face.id).where(Face.image_id.in_(images)))
    with workspace.write() as session:
        session.execute(update(Image).where(Image.compared.is_(False), Image.id <= ids[-1]).values(compared=True))
    return len(pairs)


def list_duplicates(workspace: Workspace, limit: int = 1000) -> list[dict[str, Any]]:
    """Pairs of photos that are the same picture or nearly, those that cross a split first."""
    first, second = aliased(Photo), aliased(Photo)
    near = select(first, second, NearDuplicate.distance).join(NearDuplicate, NearDuplicate.image_id == first.image_id)
    near = near.join(second, second.image_id == NearDuplicate.other_id)
    same = select(first, second, func.abs(0)).join(second, second.image_id == first.image_id)
    with workspace.read() as session:
        repeated = select(Photo.image_id).group_by(Photo.image_id).having(func.count() > 1)
        same = same.where(first.image_id.in_(repeated))
        names = {dataset.id: dataset.name for dataset in session.scalars(select(Dataset))}

        def describe(photo: Photo) -> dict[str, Any]:
            return {"dataset": names[photo.dataset_id], "image": photo.name, "split": photo.split, "photo": photo.id}

        pairs = [
            {"first": describe(a), "second": describe(b), "distance": distance, "crosses": a.split != b.split}
            for query in (same, near)
            for a, b, distance in session.execute(
                query.where(first.id < second.id).order_by(first.split == second.split).limit(limit)
            )
        ]
    return sorted(pairs, key=lambda pair: (not pair["crosses"], pair["distance"]))[:limit]
