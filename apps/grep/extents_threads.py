"""The code that runs an automaton over a line, one character at a time.

A thread is a state from which the text already passed leads to a match, with where that match ends.
Threads are listed from the farthest end to the nearest, so the first to reach a state is the best.
"""

from __future__ import annotations

from polyopt.apps.native.utf8_code import decode, lead_before
from polyopt.base.scalars import Scalar
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Script, Value, Variable
from polyopt.frontend.regex.automaton import EDGE_FIELDS, Kind
from polyopt.frontend.regex.automaton_symbols import EDGE, STRAY

NO_MATCH = -2  # in place of the index of a thread


class Reader:
    """Turns the characters of a line into symbols."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self.text = Table(script, "text", Scalar.U8)
        self._bounds, self._symbols = Table(script, "bounds"), Table(script, "symbols")
        self._intervals = script.scalar("intervals")
        self._utf8 = script.scalar("utf8").ne(0)
        self._known = Table(script, "known")  # for each code point met so far, its symbol plus one

    def edge(self) -> Value:
        return self._symbol(self._script.constant(EDGE))

    def read(self, at: Value, begin: Value, end: Value, forwards: Value) -> tuple[Value, Value]:
        """The symbol next to `at` and its length in bytes, which is zero at the line's edge."""
        s, text = self._script, self.text
        point, width = s.var(EDGE), s.var(0)
        with s.if_(at.ne(forwards.choose(end, begin))):
            lead = s.var(forwards.choose(at, at - 1))
            point.set(text[lead])
            width.set(1)
            with s.if_((point >= 0x80) & self._utf8):
                point.set(point + STRAY)
                with s.if_(~forwards):
                    lead.set(lead_before(s, text.array, at, begin))
                decoded, size = decode(s, text.array, lead, forwards.choose(end, at))
                with s.if_((decoded >= 0) & (forwards | (lead + size).eq(at))):
                    point.set(decoded)
                    width.set(size)
        return self._symbol(point), width

    def _symbol(self, point: Value) -> Value:
        s = self._script
        with s.if_(self._known[point].eq(0)):
            low, high = s.var(0), s.var(self._intervals)
            with s.while_(lambda: high - low > 1):
                middle = (low + high) >> 1
                reached = self._bounds[middle] <= point
                low.set(reached.choose(middle, low))
                high.set(reached.choose(high, middle))
            self._known[point] = self._symbols[low] + 1
        return self._known[point] - 1


class Threads:
    """`live` and `ends` have two halves: the threads before a step, and those after it."""

    def __init__(self, script: Script, stamp: Value) -> None:
        s = self._script = script
        self._first_edge, self._edges = Table(s, "first_edge"), Table(s, "edges")
        self._members = Table(s, "members")
        self._by_priority = s.scalar("by_priority").ne(0)
        self.live, self.ends = Table(s, "live"), Table(s, "ends")
        self.origins = Table(s, "origins")  # for each new thread, the index of the old one
        self.flags, self.flag_bytes = Table(s, "flags", Scalar.U8), s.scalar("flag_bytes")
        self._seen, self._stack = Table(s, "seen", Scalar.I64), Table(s, "stack")
        # For each state seen, the one it was reached from, or minus one minus a thread's index.
        self._via, self._ranks = Table(s, "via"), Table(s, "ranks")
        self.stamp = s.var(stamp)
        self.count, self.old, self.new = s.var(0), s.var(0), s.var(s.scalar("states"))

    def step(self, accept: Value, start: Value, at: Value, passed: Value, coming: Value) -> Value:
        """Adds a thread that ends here, follows the free edges, and then consumes `coming`.

        It returns the old thread that makes the match which starts here, or `NO_MATCH`.
        """
        s = self._script
        self.stamp.set(self.stamp + 1)
        self.live[self.old + self.count] = accept
        self.ends[self.old + self.count] = at
        made, depth = s.var(0), s.var(0)
        with s.for_(0, self.count + 1) as thread:
            state = s.var(self.live[self.old + thread])
            self._seen[state] = self.stamp
            self._via[state] = -1 - thread
            with s.loop():
                self._follow(state, at, passed, coming, made, depth)
                s.break_if(depth.eq(0))
                depth.set(depth - 1)
                state.set(self._stack[depth])
        with s.for_(0, made) as thread:
            self.origins[thread] = self._origin(self.origins[thread])
        best = s.var(NO_MATCH)
        with s.if_(self._seen[start].eq(self.stamp)):
            best.set(self._origin(start))
        self.count.set(made)
        return best

    def swap(self) -> None:
        """Makes the new threads the old ones."""
        s = self._script
        with s.for_(0, self.count) as thread:
            self.ends[self.new + thread] = self.ends[self.old + self.origins[thread]]
        old = s.var(self.old)
        self.old.set(self.new)
        self.new.set(old)

    def _follow(
        self, state: Value, at: Value, passed: Value, coming: Value, made: Variable, depth: Variable
    ) -> None:
        s = self._script
        with s.for_(self._first_edge[state], self._first_edge[state + 1], EDGE_FIELDS) as edge:
            kind, first, second, offset, source = (
                self._edges[edge + field] for field in range(EDGE_FIELDS)
            )
            holds = s.var(1)
            with s.if_(kind <= Kind.PASSED):
                symbol = kind.eq(Kind.PASSED).choose(passed, coming)
                inside = (symbol >= first) & (symbol <= second)
                holds.set(inside.choose(self._members[offset + inside.choose(symbol, first)], 0))
            with s.if_(kind.eq(Kind.LOOK)):
                flag = self.flags[at * self.flag_bytes + (first >> 3)] >> (first & 7) & 1
                holds.set(flag ^ second ^ 1)
            with s.if_(holds.ne(0)):
                with s.if_(kind.eq(Kind.CONSUME)):
                    self.live[self.new + made] = source
                    self.origins[made] = state
                    made.set(made + 1)
                with s.else_():
                    fresh = self._seen[source].ne(self.stamp)
                    with s.if_(fresh | self._by_priority & (first < self._ranks[source])):
                        self._via[source] = state
                        self._ranks[source] = first
                    with s.if_(fresh):
                        self._seen[source] = self.stamp
                        self._stack[depth] = source
                        depth.set(depth + 1)

    def _origin(self, state: Value) -> Value:
        """The thread that a state was reached from. The way there is cut short for next time."""
        s = self._script
        root = s.var(state)
        with s.while_(lambda: root >= 0):
            root.set(self._via[root])
        link = s.var(state)
        with s.while_(lambda: link >= 0):
            following = self._via[link]
            self._via[link] = root
            link.set(following)
        return -1 - root
