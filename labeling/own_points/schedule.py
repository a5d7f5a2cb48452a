"""When the quick fit is redone."""

from labeling.own_points.reliability import FEWEST_FACES

QUICK_FIT_FACES = 200  # the newest; a fit on them takes a few seconds
_FEWEST_NEW = 3
_GROWTH = 0.2  # a smaller gain in faces is lost in the noise of comparing two fits


def corrections_needed(so_far: int) -> int:
    """How many more corrected faces make a new fit worth trying."""
    return max(FEWEST_FACES - so_far, _FEWEST_NEW, round(_GROWTH * min(so_far, QUICK_FIT_FACES)))
