"""Hashes of the pictures that a model trains on, which outlive the pictures."""

import base64
from collections.abc import Sequence

import numpy as np
from safetensors.numpy import save

from curator_app.workflows.datasets import duplicates
from db import snapshots
from db.workspace import Workspace
from landmarks.arrays import Array

DELETED = "deleted"  # among fingerprints: how many faces were deleted before any hashes were taken


def as_text(fingerprints: dict[str, Array]) -> str:
    """Arrays of hashes as base64, to be kept in a header or a row."""
    return base64.b64encode(save(fingerprints)).decode()


def image_fingerprints(workspace: Workspace, image_ids: Sequence[int]) -> str:
    """Hashes of these pictures, their faces and their subjects, as text for a header. They show no picture."""
    return as_text(duplicates.fingerprints(workspace, image_ids))


def snapshot_fingerprints(workspace: Workspace, snapshot_id: int) -> str:
    """They are kept, so that they outlive the pictures."""
    with workspace.read() as session:
        if kept := snapshots.fingerprints(session, snapshot_id):
            return kept
        image_ids = snapshots.image_ids(session, snapshot_id)
        frozen = snapshots.size_of(snapshots.get(session, snapshot_id).counts)
        deleted = frozen - len(snapshots.members(session, snapshot_id))
    hashes = duplicates.fingerprints(workspace, image_ids)
    made = as_text(hashes | {DELETED: np.array([deleted])} if deleted else hashes)
    with workspace.write() as session:
        snapshots.keep_fingerprints(session, snapshot_id, made)
    return made


def remember_training_pictures(workspace: Workspace) -> None:
    """Take the hashes that any trained-on snapshot still lacks. Call it before faces are deleted."""
    with workspace.read() as session:
        waiting = snapshots.without_fingerprints(session)
    for snapshot_id in waiting:
        snapshot_fingerprints(workspace, snapshot_id)
