"""The networks' loss on the eyes."""

import pytest
import torch

from landmarks.schemes import IBUG, Scheme
from tests import made_up
from training.gtx.blink import blink
from training.networks.lids import LidLoss

WEIGHTS = torch.ones(1, len(IBUG))


def closed_by(share):
    face = made_up.face(1)
    points = face.points.astype(float)
    blink(face.image[..., 0].copy(), points, IBUG, share)
    return torch.tensor(points, dtype=torch.float32)[None]


def test_reading_an_open_eye_as_shut_costs_more_than_missing_a_blink():
    loss, wide, shut = LidLoss(IBUG), closed_by(0), closed_by(0.95)
    assert loss(shut, wide, WEIGHTS) > loss(wide, shut, WEIGHTS) > 5 * loss(shut, shut, WEIGHTS)


def test_an_eye_in_the_wrong_place_with_the_right_shape_costs_no_more():
    loss, wide = LidLoss(IBUG), closed_by(0)
    assert loss(wide + 7, wide, WEIGHTS).item() == pytest.approx(loss(wide, wide, WEIGHTS).item(), abs=1e-3)


def test_a_scheme_without_eyes_costs_nothing():
    loss = LidLoss(Scheme("own", ["a", "b", "c"]))
    assert loss(torch.ones(2, 3, 2), torch.zeros(2, 3, 2), torch.ones(2, 3)) == 0
