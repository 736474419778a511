"""The expressions that need statements of their own, and the order in which operands are read."""

from __future__ import annotations

import ast
import functools
from abc import abstractmethod
from collections.abc import Callable, Collection

from polyopt.base.errors import Span
from polyopt.frontend.python.state.paths import HIDDEN
from polyopt.frontend.python.state.things import Thing
from polyopt.frontend.python.syntax import generators, rankings
from polyopt.frontend.python.syntax.helpers import Helpers
from polyopt.nest import walk


class Operands(Helpers):
    @abstractmethod
    def assign(self, target: ast.expr, thing: Thing, span: Span) -> None: ...

    def thing(self, node: ast.expr, name: str = "array") -> Thing:
        context = self.context
        if isinstance(node, ast.NamedExpr):
            context.facts.note_writer(context.frame.statement, node)
            self.assign(node.target, self.thing(node.value, node.target.id), context.span(node))
            return self.in_order(node, context.read(node.target.id, context.span(node)))
        if isinstance(node, ast.Name) and node.id.startswith(HIDDEN):
            return context.read(node.id, context.span(node))
        if not isinstance(node, ast.Call):
            return self.in_order(node, super().thing(node, name))
        block, start, made = context.block, len(context.block), len(context.lifetimes.made)
        found = rankings.ranked(self, self.assign, node)
        found = generators.reduced(self, self.assign, node) if found is None else found
        found = super().thing(node, name) if found is None else found
        written = walk.written(tuple(block[start:])).difference(context.lifetimes.made[made:])
        if any(each.shape for each in written):
            context.facts.note_writer(context.frame.statement, node)
        return self.in_order(node, found)

    def in_order(self, node: ast.expr, thing: Thing) -> Thing:
        context = self.context
        writers = context.facts.writers.get(context.frame.statement, ())
        if isinstance(node, ast.Name):
            writers = [each for each in writers if isinstance(each, ast.NamedExpr)]
        if all(each in _parts(node) or node in _parts(each) for each in writers):
            return thing
        return context.hold(thing, "operand", context.site(node, "early"), context.span(node))

    def each_element(
        self, node: generators.Node, take: Callable[[Thing], None], names: Collection[str] = ()
    ) -> None:
        """Runs the loops of a comprehension. `take` is given each element, and binds the names."""
        generators.Generator(self, self.assign, node).run(lambda: take(self.thing(node.elt)), names)


@functools.lru_cache(maxsize=4096)
def _parts(node: ast.AST) -> frozenset[ast.AST]:
    return frozenset(ast.walk(node))
