"""The semirings that charts are filled in. Nests inline their operations."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Operation = Callable[[Any, Any, Any], Any]


@dataclass(frozen=True)
class Semiring:
    """`plus` and `times` take two operands and the modulus. `times` serves whole arrays too."""

    dtype: type[np.generic]
    zero: Any
    one: Any
    plus: Operation
    times: Operation


def _larger(a: Any, b: Any, modulus: Any) -> Any:
    return max(a, b)


def _log_sum(a: Any, b: Any, modulus: Any) -> Any:
    return np.logaddexp(a, b)


def _sum(a: Any, b: Any, modulus: Any) -> Any:
    return a + b


def _product(a: Any, b: Any, modulus: Any) -> Any:
    return a * b


def _either(a: Any, b: Any, modulus: Any) -> Any:
    return a | b


def _both(a: Any, b: Any, modulus: Any) -> Any:
    return a & b


def _modular_sum(a: Any, b: Any, modulus: Any) -> Any:
    return a + b - modulus if a + b >= modulus else a + b


def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    return a * b % modulus


MAX_PLUS = Semiring(np.float64, -math.inf, 0.0, _larger, _sum)
LOG_SUM = replace(MAX_PLUS, plus=_log_sum)
SUM_PRODUCT = Semiring(np.float64, 0.0, 1.0, _sum, _product)
BOOLEAN = Semiring(np.bool_, False, True, _either, _both)
RESIDUES = Semiring(np.int64, 0, 1, _modular_sum, _modular_product)
