"""The types of a plain routine's arrays. An element is a Python int, except in `Words`."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Annotated

import numpy as np

from polyopt.base.scalars import Scalar

Bytes = Annotated[memoryview, Scalar.U8]
Ints = Annotated[memoryview, Scalar.I32]
Unsigned = Annotated[memoryview, Scalar.U32]
Longs = Annotated[memoryview, Scalar.I64]
Words = Annotated[np.ndarray[tuple[int], np.dtype[np.uint64]], Scalar.U64]
# It is only stored to. A script gives a function of its own, which gets each subscript and value.
Sink = Annotated[MutableMapping[int, int], Scalar.I64]
