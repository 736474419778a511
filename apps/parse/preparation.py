"""Turns a grammar into tables: binarises it, and folds empty and unary rules into chains."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from polyopt.apps.parse import closure
from polyopt.apps.parse.closure import Link, Production, Weights
from polyopt.apps.parse.reading import Grammar, Symbol
from polyopt.apps.parse.tables import Indices, Tables


def prepare(grammar: Grammar, mode: str) -> Tables:
    weights = {"inside": closure.LogSums, "count": closure.Counts}.get(mode, Weights)()
    defined = dict.fromkeys(Symbol(rule.left) for rule in grammar.rules)
    used = dict.fromkeys(symbol for rule in grammar.rules for symbol in rule.right)
    ordered = sorted(defined | used, key=lambda symbol: symbol.is_word)
    number = {symbol: k for k, symbol in enumerate(ordered)}
    words = [number[symbol] for symbol in ordered if symbol.is_word]

    rules = _distinct_rules(grammar, number, mode, weights)
    productive = closure.derivable(rules, words)
    rules = [rule for rule in rules if productive.issuperset(rule.children)]
    rules, symbols = _binarised(rules, len(number), weights)
    empty_weight, empty_children = closure.empty_derivations(rules, weights)
    links = list(_links(rules, empty_weight, weights))
    binary = sorted((rule for rule in rules if len(rule.children) == 2), key=lambda r: r.children)
    feet = sorted({*words, *(rule.parent for rule in binary)})
    chains = list(closure.unary_chains(links, feet, weights))

    dtype = object if mode == "count" else np.float64
    left = _indices(rule.children[0] for rule in binary)
    foot = _indices(chain[0] for chain in chains)
    rows = [(link.child, link.empty_before, link.empty_after) for link in links]
    return Tables(
        start=grammar.start,
        names=[symbol.name for symbol in ordered],
        nonterminals=len(ordered) - len(words),
        undefined=[s.name for s in used if not s.is_word and s not in defined],
        notices=grammar.notices,
        first_rule=_indices(np.searchsorted(left, np.arange(symbols + 1))),
        parent=_indices(rule.parent for rule in binary),
        left=left,
        right=_indices(rule.children[1] for rule in binary),
        rule_weight=np.array([rule.weight for rule in binary], dtype),
        first_chain=_indices(np.searchsorted(foot, np.arange(symbols + 1))),
        head=_indices(chain[1] for chain in chains),
        foot=foot,
        chain_weight=np.array([chain[2] for chain in chains], dtype),
        top_link=_indices(chain[3] for chain in chains),
        links=np.array(rows, np.int32),
        empty_weight=empty_weight,
        empty_children=empty_children,
    )


def _indices(items: Iterable[Any]) -> Indices:
    return np.fromiter(items, np.int32)


def _distinct_rules(
    grammar: Grammar, number: dict[Symbol, int], mode: str, weights: Weights
) -> list[Production]:
    """A repeated rule makes no new trees, though each weight that it is given takes part."""
    found: dict[tuple[int, tuple[int, ...]], Any] = {}
    for left, right, weight in grammar.rules:
        key = number[Symbol(left)], tuple(number[symbol] for symbol in right)
        if weight is None or mode in ("count", "recognize"):
            found[key] = weights.one
        elif weight > -math.inf:
            found[key] = weights.plus(found[key], weight) if key in found else weight
    return [Production(*key, weight) for key, weight in found.items()]


def _binarised(
    rules: Sequence[Production], symbols: int, weights: Weights
) -> tuple[list[Production], int]:
    """Rules that begin alike share the symbols for their prefixes, so the weight goes on last."""
    prefixes: dict[tuple[int, ...], int] = {}
    short = []
    for parent, children, weight in rules:
        pair = children[:2]
        for child in children[2:]:
            pair = (prefixes.setdefault(pair, symbols + len(prefixes)), child)
        short.append(Production(parent, pair, weight))
    short += [Production(symbol, pair, weights.one) for pair, symbol in prefixes.items()]
    return short, symbols + len(prefixes)


def _links(rules: Sequence[Production], empty: dict[int, Any], weights: Weights) -> Iterator[Link]:
    for parent, children, weight in rules:
        match children:
            case (child,):
                yield Link(parent, child, weight)
            case (left, right):
                if left in empty:
                    yield Link(parent, right, weights.times(weight, empty[left]), empty_before=left)
                if right in empty:
                    yield Link(parent, left, weights.times(weight, empty[right]), empty_after=right)
