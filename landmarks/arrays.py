"""Array aliases. Shapes stand in each function's docstring."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
BoxLike: TypeAlias = Array | Sequence[float]
