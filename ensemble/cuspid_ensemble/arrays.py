"""Names for the array layouts that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Grey: TypeAlias = Array
"""uint8, (height, width), bone bright."""
Boxes: TypeAlias = Array
"""float, (n, 4): x0, y0, x1, y1."""
Points: TypeAlias = Array
"""float, (..., 2): x, y."""
