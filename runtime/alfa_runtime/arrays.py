"""Names for the arrays that pass between modules. Docstrings give the shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

Image = NDArray[Any]
"""(height, width, 3) uint8, BGR."""
