"""The code that builds an automaton: a trie with failure links, and then the table of moves."""

from __future__ import annotations

from polyopt.apps.match.records import NO_WORD
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Script, Value

STATE_TYPES = {2: Scalar.U16, 4: Scalar.U32}


def link_trie() -> low.Function:
    return _Linker().write()


class _Linker(Script):
    """All words grow a byte at a time, so the nodes come breadth first, each after its failure.

    A child is found by hashing its parent and its byte. `growing` starts with every word, and
    the other arrays that it writes with zeros.
    """

    def __init__(self) -> None:
        super().__init__()
        self.letters, self.labels = (Table(self, n, Scalar.U8) for n in ("letters", "labels"))
        self.parents, self.failures = Table(self, "parents"), Table(self, "failures")
        self.slots, self.slot_bits = Table(self, "slots"), self.scalar("slot_bits")
        self.ending = Table(self, "ending")  # by node, the longest word that ends there
        self.nodes = self.var(1)

    def write(self) -> low.Function:
        count, backwards = self.scalar("words"), self.scalar("backwards").ne(0)
        starts, lengths = Table(self, "starts"), Table(self, "lengths")
        growing, tips = Table(self, "growing"), Table(self, "tips")
        alive, depth = self.var(count), self.var(0)
        self.ending[0] = NO_WORD
        shorter, totals = Table(self, "shorter"), Table(self, "totals")
        with self.while_(lambda: alive > 0):
            kept, level = self.var(0), self.var(self.nodes)
            with self.for_(0, alive) as at:
                word = growing[at]
                length = lengths[word]
                place = starts[word] + backwards.choose(length - 1 - depth, depth)
                node = self._grow(tips[at], self.letters[place])
                with self.if_(length > depth + 1):
                    growing[kept], tips[kept] = word, node
                    kept.set(kept + 1)
                with self.else_(), self.if_(self.ending[node].eq(NO_WORD)):
                    self.ending[node] = word  # of duplicates, the first
            with self.for_(level, self.nodes) as node:
                own, inherited = self.ending[node], self.ending[self._fail(node)]
                with self.if_(own.eq(NO_WORD)):
                    self.ending[node] = inherited
                with self.else_():
                    shorter[own] = inherited
                    totals[own] = 1 + inherited.eq(NO_WORD).choose(0, totals[inherited.max(0)])
            alive.set(kept)
            depth.set(depth + 1)
        self._number()
        return self.function("link_trie")

    def _slot(self, parent: Value, label: Value) -> Value:
        """Where that child is, or would go."""
        mixed = (parent << 8 | label).cast(Scalar.U64) * 0x9E3779B97F4A7C15
        slot = self.var((mixed >> (64 - self.slot_bits).cast(Scalar.U64)).cast(Scalar.I64))
        with self.loop():
            node = self.slots[slot]
            self.break_if(node.eq(0))
            self.break_if(self.parents[node].eq(parent) & self.labels[node].eq(label))
            slot.set((slot + 1) & ((1 << self.slot_bits) - 1))
        return slot

    def _grow(self, parent: Value, label: Value) -> Value:
        slot = self._slot(parent, label)
        with self.if_(self.slots[slot].eq(0)):
            self.slots[slot] = self.nodes
            self.parents[self.nodes], self.labels[self.nodes] = parent, label
            self.ending[self.nodes] = NO_WORD
            self.nodes.set(self.nodes + 1)
        return self.slots[slot]

    def _fail(self, node: Value) -> Value:
        suffix, found = self.var(self.parents[node]), self.var(0)
        with self.while_(lambda: suffix.ne(0) & found.eq(0)):
            suffix.set(self.failures[suffix])
            found.set(self.slots[self._slot(suffix, self.labels[node])])
        self.failures[node] = found
        return found

    def _number(self) -> None:
        """States keep the nodes' order, but the accepting ones go last, so one test finds them."""
        states, outputs = Table(self, "states"), Table(self, "outputs")
        quiet = self.var(0)
        with self.for_(0, self.nodes) as node:
            quiet.set(quiet + self.ending[node].eq(NO_WORD).cast(Scalar.I64))
        plain, accepting = self.var(0), self.var(0)
        with self.for_(0, self.nodes) as node:
            with self.if_(self.ending[node].eq(NO_WORD)):
                states[node] = plain
                plain.set(plain + 1)
            with self.else_():
                states[node] = quiet + accepting
                outputs[accepting] = self.ending[node]
                accepting.set(accepting + 1)
        sizes = self.array("sizes", Scalar.I64)
        sizes[0], sizes[1] = self.nodes, quiet


def fill_table(state_bytes: int) -> low.Function:
    """Writes a column for each class. The first, for bytes in no word, stays zero."""
    s = Script()
    table, columns = Table(s, "table", STATE_TYPES[state_bytes]), Table(s, "columns", Scalar.U32)
    parents, failures, states = (Table(s, name) for name in ("parents", "failures", "states"))
    labels, nodes = Table(s, "labels", Scalar.U8), s.scalar("nodes")
    used, classes, height = Table(s, "used", Scalar.U8), s.scalar("classes"), s.scalar("height")
    filler = s.scalar("filler")
    with s.scratch(Scalar.U32, nodes) as fallbacks:
        with s.for_(0, nodes) as node:
            fallbacks[node] = states[failures[node]].cast(Scalar.U32)
        with s.parallel(classes, 4 * classes * height) as number:
            label = used[number]
            column = columns[label]
            with s.if_(label.eq(filler)), s.for_(0, nodes) as state:
                table[column + state] = state
            with s.else_():
                with s.for_(1, nodes) as node, s.if_(labels[node].eq(label)):
                    table[column + states[parents[node]]] = states[node]
                with s.for_(1, nodes) as node:
                    at = column + states[node]
                    edge, fallback = table[at], table[column + fallbacks[node].cast(Scalar.I64)]
                    table[at] = edge.eq(0).choose(fallback, edge)
    return s.function("fill_table")
