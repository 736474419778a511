"""Where `break`, `continue` and `return` lead, and what is still known of the scalars there."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from polyopt.base.errors import Span
from polyopt.base.scalars import Scalar
from polyopt.frontend import jumps
from polyopt.frontend.c.context import Context
from polyopt.nest import walk
from polyopt.nest.ir import Access, Exit, Node, Variable, While


class Target:
    """The end of some code. It is made where that code starts."""

    def __init__(self, context: Context, kind: str, result: Variable | None = None) -> None:
        self._context, self._kind = context, kind
        self.label, self.result = context.label(kind), result
        self.is_used = False
        self._depth = len(context.counters)
        self._known = dict(context.known)

    def jump(self, span: Span) -> None:
        """The counter of a loop that is left gets its value only now."""
        context, self.is_used = self._context, True
        for slot, value in context.counters[self._depth :]:
            context.emit(Access(slot, (), span), value.expr, span)
        self._meet()
        context.block.append(Exit(self.label, span))

    def close(self, block: Sequence[Node], span: Span, *, repeats: bool = False) -> None:
        """Emits the code."""
        context = self._context
        if self.is_used:
            self._meet()
            context.known = self._known
        if repeats and walk.falls_through(tuple(block)):
            context.block.append(While(self.label, tuple(block), span))
            return
        flag = cache(lambda: Access(context.scalar(f"{self._kind}.taken", Scalar.BOOL), (), span))
        context.block += jumps.enclose(self.label, tuple(block), flag, span)

    def _meet(self) -> None:
        now = self._context.known
        self._known = {each: value for each, value in self._known.items() if now.get(each) is value}
