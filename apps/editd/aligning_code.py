"""Native code that aligns hits of known cost, by Ukkonen's furthest-reaching diagonals.

It works from the anchor towards the pattern's first letter, so that the way back spells the CIGAR
in the pattern's order. A front has, for one cost and each diagonal, the most letters of the pattern
that can be consumed; on the diagonal d, the text has given d letters more.
"""

from __future__ import annotations

from polyopt.apps.editd.tables import Lane
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.parameters import fields
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.runtime import records

_UNREACHED = -(1 << 30)


def align() -> low.Function:
    """Gives each hit its `span` in the text, and its CIGAR, set to the right of its slot.

    `reaches` says how far each hit's record goes from its anchor.
    """
    script = Script()
    count, parts, highest, cycles = map(script.scalar, ("count", "parts", "highest", "cycles"))
    lanes, numbers, anchors, costs, reaches, slot_ends, spans = (
        script.array(name, Scalar.I64)
        for name in ("lanes", "numbers", "anchors", "costs", "reaches", "slot_ends", "spans")
    )
    text, text_masks, masks, cigars = (
        script.array(name, Scalar.U8) for name in ("text", "text_masks", "masks", "cigars")
    )
    with (
        script.parallel(parts, cycles) as part,
        script.scratch(Scalar.I32, (highest + 1) * (highest + 1)) as table,
        script.scratch(Scalar.I64, 4 * highest + 4) as runs,
        script.for_(count * part // parts, count * (part + 1) // parts) as hit,
    ):
        lane = fields(lanes, numbers[hit] * records.words(Lane), Lane)
        length, is_reverse, cost = lane[Lane.length], lane[Lane.is_reverse], costs[hit]
        fronts = _Fronts(script, table, length, reaches[hit])
        step, nearest = 2 * is_reverse - 1, anchors[hit] + is_reverse - 1
        last_letter = lane[Lane.masks] + length - 1
        with script.for_(0, cost + 1) as spent:
            script.poll()
            with script.for_(0 - spent, spent + 1) as diagonal:
                taken = script.var(fronts.entry(spent, diagonal)[0])
                end = fronts.end(diagonal)
                with script.while_(lambda: (taken >= 0) & (taken < end)):
                    base = text_masks[text[nearest + step * (taken + diagonal)]]
                    script.break_if((base & masks[last_letter - taken]).eq(0))
                    taken.set(taken + 1)
                table[spent * (spent + 1) + diagonal] = taken.cast(Scalar.I32)
        chosen = script.var(0)  # tried in the order 0, -1, 1, -2, 2
        with script.while_(lambda: fronts.at(cost, chosen).ne(length) & (chosen < cost)):
            chosen.set((chosen < 0).choose(0 - chosen, -1 - chosen))
        spans[hit] = length + chosen
        _spell(script, runs, _trace(script, fronts, cost, chosen, runs), cigars, slot_ends[hit])
    return script.function("align")


class _Fronts:
    def __init__(self, script: Script, table: Array, length: Value, reach: Value) -> None:
        self._script, self._table, self._length, self._reach = script, table, length, reach

    def end(self, diagonal: Value) -> Value:
        """Where the diagonal leaves the pattern or the record."""
        return self._length.min(self._reach - diagonal)

    def at(self, cost: Value, diagonal: Value) -> Value:
        exists = (diagonal <= cost) & (diagonal + cost >= 0)
        stored = self._table[exists.choose(cost * (cost + 1) + diagonal, 0)]
        return exists.choose(stored.cast(Scalar.I64), _UNREACHED)

    def entry(self, cost: Value, diagonal: Value) -> tuple[Value, Value, Value]:
        """How far one more edit gets on the diagonal, its letter, and the diagonal it leaves."""
        script, end = self._script, self.end(diagonal)
        best = cost.eq(0).choose(0, _UNREACHED)
        letter, origin = script.constant(0), diagonal
        for edit, turn, consumed in (("X", 0, 1), ("I", 1, 1), ("D", -1, 0)):
            taken = self.at(cost - 1, diagonal + turn) + consumed
            wins = (taken > best.max(-1)) & (taken <= end)
            best, letter = wins.choose(taken, best), wins.choose(ord(edit), letter)
            origin = wins.choose(diagonal + turn, origin)
        return best, letter, origin


def _trace(script: Script, fronts: _Fronts, cost: Value, chosen: Value, runs: Array) -> Value:
    """Fills `runs` with pairs of a letter and its count, after one blank pair. Gives the last."""
    last, diagonal = script.var(0), script.var(chosen)
    runs[0] = 0

    def add(letter: Value | int, count: Value) -> None:
        with script.if_(count > 0):
            with script.if_(runs[last].ne(letter)):
                last.set(last + 2)
                runs[last], runs[last + 1] = letter, 0
            runs[last + 1] = runs[last + 1] + count

    with script.for_(cost, -1, -1) as spent:
        entry, letter, origin = fronts.entry(spent, diagonal)
        add(ord("="), fronts.at(spent, diagonal) - entry)
        add(letter, spent.min(1))
        diagonal.set(origin)
    return last


def _spell(script: Script, runs: Array, last: Value, cigars: Array, end: Value) -> None:
    at = script.var(end - 1)
    cigars[at] = ord(" ")
    with script.for_(last, 0, -2) as run:
        at.set(at - 1)
        cigars[at] = runs[run].cast(Scalar.U8)
        count = script.var(runs[run + 1])
        with script.while_(lambda: count > 0):
            at.set(at - 1)
            cigars[at] = (count % 10 + ord("0")).cast(Scalar.U8)
            count.set(count // 10)
