"""The code that builds an automaton: a trie with failure links, and then the table of moves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyopt.apps.match.records import NO_WORD
from polyopt.apps.native.buffers import Bytes, Ints, Longs, Unsigned
from polyopt.base.scalars import Scalar

STATE_TYPES = {2: Scalar.U16, 4: Scalar.U32}
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Trie(NamedTuple):
    """By node, but for the `slots`, where a child is found by hashing its parent and its byte."""

    parents: Ints
    labels: Bytes
    fallbacks: Ints  # the failure links, which in the end lead to states
    ending: Ints  # the longest word that ends there
    slots: Ints
    slot_bits: int


class Words(NamedTuple):
    letters: Bytes
    starts: Ints
    lengths: Ints
    shorter: Ints
    totals: Ints
    backwards: bool


def link_trie(
    trie: Trie,
    words: Words,
    alive: int,
    growing: Ints,
    tips: Ints,
    states: Ints,
    outputs: Ints,
    sizes: Longs,
) -> None:
    """All words grow a byte at a time, so the nodes come breadth first, each after its failure.

    `growing` starts with every word, and the other arrays that it writes with zeros.
    """
    trie.ending[0] = NO_WORD
    nodes, depth = 1, 0
    while alive > 0:
        kept, level = 0, nodes
        for at in range(alive):
            word = growing[at]
            length = words.lengths[word]
            place = words.starts[word] + (length - 1 - depth if words.backwards else depth)
            node, nodes = _grow(trie, tips[at], words.letters[place], nodes)
            if length > depth + 1:
                growing[kept], tips[kept] = word, node
                kept += 1
            elif trie.ending[node] == NO_WORD:
                trie.ending[node] = word  # of duplicates, the first
        for node in range(level, nodes):
            _link(trie, words, node)
        alive, depth = kept, depth + 1
    sizes[0], sizes[1] = nodes, _number(trie, nodes, states, outputs)


def _slot(trie: Trie, parent: int, label: int) -> int:
    """Where that child is, or would go."""
    slot = int(np.uint64(parent << 8 | label) * _GOLDEN >> 64 - trie.slot_bits)
    while True:
        node = trie.slots[slot]
        if node == 0 or (trie.parents[node] == parent) & (trie.labels[node] == label):
            return slot
        slot = slot + 1 & (1 << trie.slot_bits) - 1


def _grow(trie: Trie, parent: int, label: int, nodes: int) -> tuple[int, int]:
    """The child, and the number of nodes with it."""
    slot = _slot(trie, parent, label)
    if trie.slots[slot]:
        return trie.slots[slot], nodes
    trie.slots[slot], trie.ending[nodes] = nodes, NO_WORD
    trie.parents[nodes], trie.labels[nodes] = parent, label
    return nodes, nodes + 1


def _link(trie: Trie, words: Words, node: int) -> None:
    suffix, found = trie.parents[node], 0
    while suffix and not found:
        suffix = trie.fallbacks[suffix]
        found = trie.slots[_slot(trie, suffix, trie.labels[node])]
    trie.fallbacks[node] = found
    own, inherited = trie.ending[node], trie.ending[found]
    if own == NO_WORD:
        trie.ending[node] = inherited
    else:
        words.shorter[own] = inherited
        words.totals[own] = 1 if inherited == NO_WORD else 1 + words.totals[inherited]


def _number(trie: Trie, nodes: int, states: Ints, outputs: Ints) -> int:
    """States keep the nodes' order, but the accepting ones go last, so one test finds them.

    It gives the first of those.
    """
    quiet = plain = accepting = 0
    for node in range(nodes):
        quiet += trie.ending[node] == NO_WORD
    for node in range(nodes):
        if trie.ending[node] == NO_WORD:
            states[node] = plain
            plain += 1
        else:
            states[node], outputs[accepting] = quiet + accepting, trie.ending[node]
            accepting += 1
    for node in range(nodes):
        trie.fallbacks[node] = states[trie.fallbacks[node]]
    return quiet


def fill_table(
    part: int,
    table: Unsigned,
    columns: Unsigned,
    used: Bytes,
    filler: int,
    nodes: int,
    parents: Ints,
    labels: Bytes,
    fallbacks: Ints,
    states: Ints,
) -> None:
    """Writes the column of one class. The first, for bytes in no word, stays zero."""
    label = used[part]
    column = columns[label]
    if label == filler:
        for state in range(nodes):
            table[column + state] = state
        return
    for node in range(1, nodes):
        if labels[node] == label:
            table[column + states[parents[node]]] = states[node]
    for node in range(1, nodes):
        at = column + states[node]
        edge, fallback = table[at], table[column + fallbacks[node]]
        table[at] = edge if edge else fallback
