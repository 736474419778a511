"""Native code for the exact cost at each anchor of a stretch: Myers's bit vectors.

It runs only as many 64-letter words as can hold a cost within the limit (Ukkonen's cut-off). The
first word is filled up in front with letters that match anything and cost nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from polyopt.apps.editd.tables import BETWEEN_RECORDS, CODES, Lane
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.codegen.parabix.blocks import FULL, WORD


class Verifier(NamedTuple):
    script: Script
    text: Array
    size: Value
    codes: Array  # of each byte
    vectors: Array  # for each word of a pattern and each code, the letters that match it

    def verify(
        self,
        lane: Sequence[Value],
        first: Value,
        last: Value,
        column: Array,
        report: Callable[[Value, Value], None],
    ) -> None:
        """Reports each anchor from `first` to `last` that is within the limit, with its cost.

        `column` has room for two words for each of the pattern's.
        """
        script, length, limit = self.script, lane[Lane.length], lane[Lane.limit]
        is_reverse = lane[Lane.is_reverse].ne(0)
        final_word, filling = (length - 1) >> 6, (0 - length) & (WORD - 1)
        step, reach = is_reverse.choose(-1, 1), length + limit
        at = script.var(
            is_reverse.choose((last + reach).min(self.size) - 1, (first - reach).max(0))
        )
        stop = is_reverse.choose(first - 1, last)
        full, none = (script.constant(each, Scalar.U64) for each in (FULL, 0))

        with script.while_(lambda: at.ne(stop)):  # once for each record
            # Where the cost rises and falls down the column. The first word stays in registers.
            rises, falls = script.var(full << filling.cast(Scalar.U64)), script.var(none)
            active = script.var(((limit + filling) >> 6).min(final_word))
            cost = script.var((active + 1) * WORD - filling)  # at the foot of the active words
            with script.for_(1, active + 1) as word:
                column[2 * word], column[2 * word + 1] = full, none
            with script.while_(lambda: at.ne(stop)):
                code = self.codes[self.text[at]].cast(Scalar.I64)
                at.set(at + step)
                script.break_if(code.eq(BETWEEN_RECORDS))
                with script.if_((cost <= limit) & (active < final_word)):
                    active.set(active + 1)
                    cost.set(cost + WORD)
                    column[2 * active], column[2 * active + 1] = full, none
                row = lane[Lane.words] + code
                top = _advance(self.vectors[row], rises, falls, none, none)
                rises.set(top[0])
                falls.set(top[1])
                gain, loss = script.var(top[2]), script.var(top[3])
                with script.for_(1, active + 1) as word:
                    equal = self.vectors[row + word * CODES]
                    new = _advance(equal, column[2 * word], column[2 * word + 1], gain, loss)
                    column[2 * word], column[2 * word + 1] = new[:2]
                    gain.set(new[2])
                    loss.set(new[3])
                cost.set(cost + (gain - loss).cast(Scalar.I64))
                with script.while_(lambda: (active > 0) & (cost > limit + WORD)):
                    cost.set(cost - _ones(column[2 * active]) + _ones(column[2 * active + 1]))
                    active.set(active - 1)
                with script.if_((cost <= limit) & active.eq(final_word)):
                    anchor = at + lane[Lane.is_reverse]
                    with script.if_((anchor >= first) & (anchor <= last)):
                        report(anchor, cost)


def _advance(
    equal: Value, rises: Value, falls: Value, gain: Value, loss: Value
) -> tuple[Value, Value, Value, Value]:
    """A word of the next column. It takes the change along the row above, and gives its last's."""
    vertical, equal = equal | falls, equal | loss
    horizontal = ((equal & rises) + rises) ^ rises | equal
    gains, losses = falls | ~(horizontal | rises), rises & horizontal
    gained, lost = gains << 1 | gain, losses << 1 | loss
    return lost | ~(vertical | gained), gained & vertical, gains >> 63, losses >> 63


def _ones(word: Value) -> Value:
    return word.bitwise(BitOp.POPULATION).cast(Scalar.I64)
