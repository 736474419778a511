"""Loops that the data end, in the terms that a profile has for the others.

A `while` counts its turns. Whether an iteration runs at all depends on the one before it, which
shows as a dependence on a scalar called `exit`.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    DataLoop,
    Exit,
    Loop,
    Nest,
    Node,
    Role,
    Variable,
    While,
)

_FIRST, _ENDLESS = Const(0, Scalar.I64), Const(Scalar.I64.highest, Scalar.I64)
_FLAG = "exit.%"


def with_counted_loops(nest: Nest) -> Nest:
    """Afterwards each `While` runs once."""
    serials = itertools.count()

    def change(node: Node) -> Block:
        span = getattr(node, "span", None) or nest.span
        if isinstance(node, While) and node.repeats:
            turn = Variable(f"turns.%{next(serials)}", Scalar.I64, Role.LOCAL)
            loop = DataLoop(turn, _FIRST, _ENDLESS, 1, node.body, span)
            return (replace(node, body=(*change(loop), Exit(node.label))),)
        if isinstance(node, Loop | DataLoop) and walk.exits(node.body):
            flag = Access(Variable(f"{_FLAG}{next(serials)}", Scalar.BOOL, Role.LOCAL))
            passing = Assign(flag, Apply(Op.NOT, (flag,)), span)
            first = Assign(flag, Const(False, Scalar.BOOL), span)
            return first, replace(node, body=(passing, *node.body))
        return (node,)

    return replace(nest, body=walk.rewrite_nodes(nest.body, change))


def is_endless(loop: Loop | DataLoop) -> bool:
    return loop.stop == _ENDLESS


def is_exit(name: str) -> bool:
    return name.startswith(_FLAG)
