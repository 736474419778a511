"""Names for values of the sizes and loop variables, which affine expressions can then use."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Apply, Assign, Block, Expr, Index


@dataclass
class Names:
    """`code` sets them all, and comes before any use."""

    scratch: Scratch
    code: Block = ()

    def let(self, name: str, value: Affine) -> Affine:
        return value if value.is_constant else self._assign(name, Index(value))

    def product(self, name: str, *factors: Affine) -> Affine:
        values: list[Expr] = [*map(Index, factors)]
        return self._assign(name, functools.reduce(lambda a, b: Apply(Op.MUL, (a, b)), values))

    def quotient(self, name: str, dividend: Affine, divisor: Affine) -> Affine:
        return self._assign(name, Apply(Op.FLOORDIV, (Index(dividend), Index(divisor))))

    def _assign(self, name: str, value: Expr) -> Affine:
        scalar = self.scratch.scalar(name, Scalar.I64)
        self.code += (Assign(scalar, value),)
        return affine(scalar.variable.name)
