"""Writes the best derivation in a chart as a bracketed tree, in the user's own symbols."""

from __future__ import annotations

from typing import NamedTuple

from polyopt.apps.grammar.tables import NONE, Chart, Indices, Tables


class _Span(NamedTuple):
    symbol: int
    i: int
    j: int


def best_tree(tables: Tables, chart: Chart | None, tokens: Indices, start: int) -> str:
    """The empty sentence has no chart. Trees may be as deep as the input is long: no recursion."""
    pieces: list[str] = []
    pending: list[_Span | str] = [_Span(start, 0, len(tokens))]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif chart is None or item.i == item.j:
            children = [item._replace(symbol=c) for c in tables.empty_children[item.symbol]]
            pending += reversed(_bracketed(tables, item.symbol, [*children] or [" "]))
        else:
            pending += reversed(_expanded(tables, chart, tokens, item))
    return "".join(pieces).lstrip()


def _expanded(tables: Tables, chart: Chart, tokens: Indices, span: _Span) -> list[_Span | str]:
    """A chain of unary steps, down to a word or to the two children of a binary rule."""
    symbol, i, j = span
    inner: list[_Span | str]
    if j == i + 1:
        foot = tokens.item(i)
        inner = [f" {tables.names[foot]}"]
    else:
        rule, k = chart.best_step(symbol, i, j)
        foot = tables.parent.item(rule)
        children = _Span(tables.left.item(rule), i, k), _Span(tables.right.item(rule), k, j)
        inner = _bracketed(tables, foot, [*children])
    if symbol == foot:
        return inner

    chains = slice(tables.first_chain[foot], tables.first_chain[foot + 1])
    top_link = dict(zip(tables.head[chains].tolist(), tables.top_link[chains], strict=True))
    steps = []
    while symbol != foot:
        child, before, after = tables.links[top_link[symbol]].tolist()
        steps.append((symbol, before, after))
        symbol = child
    for symbol, before, after in reversed(steps):
        if before != NONE:
            inner.insert(0, _Span(before, i, i))
        if after != NONE:
            inner.append(_Span(after, j, j))
        inner = _bracketed(tables, symbol, inner)
    return inner


def _bracketed(tables: Tables, symbol: int, children: list[_Span | str]) -> list[_Span | str]:
    """A prefix of a long rule hands its children to its parent."""
    if symbol >= tables.nonterminals:
        return children
    return [f" ({tables.names[symbol]}", *children, ")"]
