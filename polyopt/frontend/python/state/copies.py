"""Which statements are translated once for each option of a name, and for which names.

A loop or an `if` is copied whole, so that it has no test of a selector inside. If that turns out to
make much code, only its head and the statements in it that mention the name are.
"""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Iterator, Sequence

from polyopt.frontend.python.state.bindings import Binding, Bindings
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.paths import HIDDEN
from polyopt.frontend.python.state.repeats import names_in
from polyopt.frontend.python.state.things import Array

_MOST_LOOPS = 8  # the copies of a loop, for the options of the names that it only reads


@functools.lru_cache(maxsize=4096)
def mentioned(node: ast.stmt | ast.expr) -> frozenset[str]:
    """The names that it reads, apart from the statements under it."""
    match node:
        case ast.If(test=head) | ast.For(iter=head):
            return names_in(head, ast.Load)
        case ast.While():
            return frozenset()
        case ast.AugAssign(ast.Name(name)):
            return names_in(node, ast.Load) | {name}
    return names_in(node, ast.Load)


def copied_for(context: Context, node: ast.stmt | ast.expr) -> set[str]:
    site, chosen = context.site(node), _chosen(context)
    names = {*mentioned(node), *context.facts.forks.get(site, ())}
    if chosen and isinstance(node, ast.For | ast.While) and context.may_copy(site):
        names.update(_outside(context, node, chosen))
    return names & chosen.keys()


def _chosen(context: Context) -> Bindings:
    return {name: each for name, each in context.frame.bindings.items() if len(each.options) > 1}


def _outside(context: Context, loop: ast.For | ast.While, chosen: Bindings) -> Iterator[str]:
    """The names that a loop only reads, or exchanges."""
    site, copies = (context.site(loop), 0), 1
    exchanged = {
        each.name for each in context.facts.followed if each.loop == site and each.is_round
    }
    names = (names_in(loop, ast.Load) - names_in(loop, ast.Store)) | exchanged
    for name in sorted(names & chosen.keys()):
        if not chosen[name].maybe_unbound:
            copies *= 1 if name in exchanged else len(chosen[name].options)
            if copies <= _MOST_LOOPS:
                yield name


def with_head_first(context: Context, node: ast.stmt) -> Sequence[ast.stmt] | None:
    """A statement that is too long to copy, as assignments of its head's numbers and the rest."""
    if not isinstance(node, ast.If | ast.For) or context.may_copy(context.site(node)):
        return None
    own = [each for name, each in _chosen(context).items() if name in mentioned(node)]
    if not own or not all(map(_has_one_rank, own)):  # else the head may rule out what follows
        return None
    if node not in context.facts.heads:
        context.facts.heads[node] = _head_first(node, context.facts.number(node))
    return context.facts.heads[node]


def _has_one_rank(binding: Binding) -> bool:
    things = [each.thing for each in binding.options.values()]
    ranks = [len(each.axes) for each in things if isinstance(each, Array)]
    return len(ranks) == len(things) and len(set(ranks)) == 1


def _head_first(node: ast.If | ast.For, number: int) -> Sequence[ast.stmt] | None:
    first: list[ast.stmt] = []

    def named(value: ast.expr) -> ast.expr:
        name = f"{HIDDEN}head{HIDDEN}{number}.{len(first)}"
        first.append(ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), value))
        ast.fix_missing_locations(first[-1])
        return ast.copy_location(ast.Name(name, ast.Load()), value)

    rest = copy.copy(node)
    match rest:
        case ast.If(test):
            opposite = ast.copy_location(ast.UnaryOp(ast.Not(), test), test)
            rest.test = ast.copy_location(ast.UnaryOp(ast.Not(), named(opposite)), test)
        case ast.For(iter=ast.Call(ast.Name("range" | "prange") as function, bounds, []) as over):
            rest.iter = ast.copy_location(ast.Call(function, list(map(named, bounds)), []), over)
        case _:
            return None
    return [*first, rest]
