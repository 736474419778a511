"""The code that passes a tile through the sieve, a vector of places at a time."""

from __future__ import annotations

import functools
import operator

from polyopt.apps.match.marks_code import marks, present
from polyopt.apps.match.records import BLOCK, Shape
from polyopt.apps.match.sieve import HASHES, MULTIPLIER
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Array, Script, Value

Bounds = tuple[Value | int, Value]

# Costs are in bytes that the interleaved lanes would scan in the same time.
_LONE_STEP = 3
_VISIT = 40
_CREDIT = 512  # lets a tile start with a few candidates
_AHEAD = 4096


class Sieve:
    def __init__(self, s: Script, shape: Shape) -> None:
        self._script, self._shape = s, shape
        self._ranges, self._buckets = s.array("ranges", Scalar.U8), s.array("buckets", Scalar.U8)

    def sift(
        self, text: Array, start: Value, count: Value, within: Bounds, reach: Value, out: Array
    ) -> Value:
        """Marks the candidates in each block, and says whether they are few enough to visit.

        It gives up as soon as they are not, so it costs next to nothing where it does not help.
        """
        s, shape = self._script, self._shape
        ranges = [
            (self._ranges[2 * back].widen(BLOCK), self._ranges[2 * back + 1].widen(BLOCK))
            for back in range(shape.depth)
        ]
        tables = [
            [self._buckets.load(back * HASHES + half, BLOCK) for half in (0, BLOCK)]
            for back in range(shape.depth - 1 if shape.pairs else 0)
        ]
        step = 1 if shape.backwards else -1
        before, after = (0, shape.depth - 1) if shape.backwards else (shape.depth - 1, 0)

        def test(at: Value) -> Value:
            data = [text.load(at + step * back, BLOCK) for back in range(shape.depth)]
            if not tables:
                tests = (x - least <= span for x, (least, span) in zip(data, ranges, strict=True))
                return marks(functools.reduce(operator.and_, tests))
            sets = (
                (data[back] + MULTIPLIER * data[back + 1]).bitwise(BitOp.LOOKUP, *table)
                for back, table in enumerate(tables)
            )
            least, span = ranges[0]
            return marks(functools.reduce(operator.and_, sets).ne(0) & (data[0] - least <= span))

        done, cost = s.var(0), s.var(-_CREDIT)
        with s.while_(lambda: (done < count) & (cost <= done)):
            at, found = start + done, s.var(-1)
            text.prefetch(at + _AHEAD)
            with s.if_((at - before >= within[0]) & (at + BLOCK + after <= within[1])):
                found.set(test(at))
            with s.if_(found.ne(0)):
                found.set(found & marks(present(s, count - done)))
                unused = found.bitwise(BitOp.LEADING_ZEROS) + found.bitwise(BitOp.TRAILING_ZEROS)
                cost.set(cost + _VISIT + _LONE_STEP * (reach + (BLOCK - unused).max(0)))
            out[done // BLOCK] = found
            done.set(done + BLOCK)
        return done >= count
