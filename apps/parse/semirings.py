"""The semirings that charts are filled in.

Their operations are text. A nest that is written for a grammar has hundreds of them, and compiles
several times faster with expressions than with calls to inline.
"""

from __future__ import annotations

import hashlib
import linecache
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Semiring:
    """`plus` and `times` are expressions in the operands {0} and {1}, and the modulus `m`."""

    dtype: type[np.generic]
    zero: Any
    one: Any
    plus: str
    times: str


MAX_PLUS = Semiring(np.float64, -math.inf, 0.0, "max({0}, {1})", "({0} + {1})")
LOG_SUM = replace(MAX_PLUS, plus="np.logaddexp({0}, {1})")
SUM_PRODUCT = Semiring(np.float64, 0.0, 1.0, "({0} + {1})", "({0} * {1})")
BOOLEAN = Semiring(np.bool_, False, True, "({0} | {1})", "({0} & {1})")
RESIDUES = Semiring(
    np.int64, 0, 1, "({0} + {1} - m if {0} + {1} >= m else {0} + {1})", "({0} * {1} % m)"
)


def as_function(operation: str) -> Callable[[Any, Any, Any], Any]:
    """Of the two operands and the modulus, for a nest that is not written as text."""
    return define("operate", f"def operate(a, b, m):\n    return {operation.format('a', 'b')}\n")


def define(name: str, source: str, **names: object) -> Callable[..., Any]:
    """The function of this name, with its source where the compiler will find it."""
    file = f"<grammar {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope: dict[str, Any] = {"__name__": __name__, "np": np, **names}
    exec(compile(source, file, "exec"), scope)
    function: Callable[..., Any] = scope[name]
    return function
