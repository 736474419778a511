"""Turns `continue`, `break` and `return` into structure, in code of linear size.

A front end writes each as an `Exit`, and hands the stretch of code that they leave to `enclose`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.frontend import build
from polyopt.frontend.limits import GUARD_DEPTH, is_manageable
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.affine import Condition
from polyopt.nest.ir import Access, Assign, Block, Exit, If, Node, Raise, While


def enclose(label: str, block: Block, flag: Callable[[], Access], span: Span) -> Block:
    """The block, with each `Exit` of this label going on after it.

    Exits from loops need a `While`. Otherwise none is left: the code that follows one goes into an
    `else`, or under an affine condition or the flag. That is a bool, asked for only if needed.
    """
    first = _first_exit(block, label)
    if first is None:
        return block
    before, rest = block[:first], block[first:]
    if _exits_a_loop(rest, label):
        return (*before, While(label, (*rest, Exit(label)), span))
    guards = _Guards(label, flag, span)
    rest = guards.laid_out(rest, 0)
    if guards.has_flag:
        before += (Assign(flag(), build.FALSE, span),)
    return before + guards.without_exits(rest)


def enclose_raises(block: Block, new_label: Callable[[], str]) -> Block:
    """Puts each outermost loop that holds a `Raise` in a `While` that runs once."""

    def enclosed(node: Node) -> Node:
        if isinstance(node, If):
            return walk.map_blocks(node, lambda side: enclose_raises(side, new_label))
        inner = (each for body in walk.blocks(node) for each in walk.nodes(body))
        found = next((each for each in inner if isinstance(each, Raise)), None)
        if found is None or isinstance(node, While):
            return node
        label = new_label()
        return While(label, (node, Exit(label)), getattr(node, "span", None) or found.span)

    return tuple(map(enclosed, block))


def _exits(block: Block, label: str) -> bool:
    return any(isinstance(node, Exit) and node.label == label for node in walk.nodes(block))


def _first_exit(block: Block, label: str) -> int | None:
    return next((at for at, node in enumerate(block) if _exits((node,), label)), None)


def _exits_a_loop(block: Block, label: str) -> bool:
    return any(
        _exits_a_loop(inner, label) if isinstance(node, If) else _exits(inner, label)
        for node in block
        for inner in walk.blocks(node)
    )


@dataclass(frozen=True)
class _Left:
    """Where an exit has surely been taken, and whether it can have been anywhere else."""

    surely: Condition = af.FALSE
    is_exact: bool = True


@dataclass
class _Guards:
    label: str
    flag: Callable[[], Access]
    span: Span
    has_flag: bool = False

    def laid_out(self, block: Block, depth: int) -> Block:
        """The block with its exits, but so that nothing would run after one if it did not jump."""
        return self._followed(*self._stretch(block, depth), depth)

    def _followed(self, stretch: Block, rest: Block, depth: int) -> Block:
        done, left = list(stretch), _Left()
        while rest:
            left = self._after(stretch, left)
            stretch, rest = self._stretch(rest, depth)
            guarded = stretch
            if not left.is_exact:
                self.has_flag = True
                guarded = build.branch(build.negate(self.flag()), stretch, (), self.span)
            done += build.branch(build.holds(~left.surely), guarded, (), self.span)
        return tuple(done)

    def _stretch(self, block: Block, depth: int) -> tuple[Block, Block]:
        """As much of the block as can be laid out with `else` alone, and the rest."""
        at = _first_exit(block, self.label)
        if at is None:
            return block, ()
        before, node, rest = block[:at], block[at], block[at + 1 :]
        if not isinstance(node, If):
            return (*before, node), ()
        sides = [node.then, node.otherwise]
        going = [side for side in (0, 1) if walk.falls_through(sides[side])]
        for side in (0, 1):
            if going != [side] or depth >= GUARD_DEPTH:
                sides[side] = self.laid_out(sides[side], depth + 1)
                continue
            stretch, over = self._stretch(sides[side] + rest, depth + 1)
            own = max(len(over) - len(rest), 0)  # what is left of the side itself stays in it
            sides[side], rest = self._followed(stretch, over[:own], depth + 1), over[own:]
        return (*before, replace(node, then=sides[0], otherwise=sides[1])), rest

    def _after(self, block: Block, left: _Left) -> _Left:
        for node in block:
            if not _exits((node,), self.label):
                continue
            here = self._left_by(node)
            surely = af.any_of(left.surely, here.surely)
            if is_manageable(surely):
                left = _Left(surely, left.is_exact and here.is_exact)
            else:
                left = _Left(left.surely, False)
        return left

    def _left_by(self, node: Node) -> _Left:
        if not (isinstance(node, If) and walk.falls_through((node,))):
            return _Left(af.TRUE)
        test = build.condition_of(node.condition)
        if test is None or node.if_apart:
            return _Left(af.FALSE, False)
        then, otherwise = (self._after(side, _Left()) for side in (node.then, node.otherwise))
        either = af.any_of(af.all_of(test, then.surely), af.all_of(~test, otherwise.surely))
        if then.surely == af.TRUE:
            either = af.any_of(test, otherwise.surely)
        return _Left(either, then.is_exact and otherwise.is_exact)

    def without_exits(self, block: Block) -> Block:
        def change(node: Node) -> Block:
            match node:
                case Exit(self.label):
                    return (Assign(self.flag(), build.TRUE, self.span),) if self.has_flag else ()
                case If(test, then, otherwise, span) if not then and not node.if_apart:
                    return build.branch(test, then, otherwise, span or self.span)
            return (node,)

        return walk.rewrite_nodes(block, change)
