"""The code that turns a scan's hits into rows of matches, and rows into lines of output."""

from __future__ import annotations

from polyopt.apps.match.cases_code import letter_start, skip
from polyopt.apps.match.marks_code import wide
from polyopt.apps.match.records import NO_WORD, ROW, SLACK, Listing, Printing
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.parameters import Registers, Table
from polyopt.codegen.low.script import Array, Script, Value, Variable

_ZEROS = int.from_bytes(b"0" * 8, "little")
_WIDEST_NUMBER = 16


def list_matches(longest: bool) -> low.Function:
    """Lists rows until there is no room, and goes on from there when it is called again.

    For the `longest` matches the scan ran backwards, so a hit is the longest word that starts at
    its place. Taking each that is clear of the one before then needs no second look at the text.
    """
    s = Script()
    now = Registers(s, Listing)
    hits, counts, rows = s.arrays(Scalar.I64, "hits", "counts", "rows")
    tasks, chunk, room, origin = map(s.scalar, ("tasks", "chunk", "room", "origin"))
    text, padded = s.array("text", Scalar.U8), s.scalar("padded").ne(0)
    lengths, shorter = Table(s, "lengths"), Table(s, "shorter")

    def add(place: Value, word: Value) -> Value:
        rest = lengths[word] - 1
        first, last = s.var(place if longest else place - rest), s.var(place + rest * int(longest))
        with s.if_(padded):
            (last if longest else first).set(skip(s, text, place, rest, 1 if longest else -1))
            first.set(letter_start(s, text, first))
        for field, value in enumerate((origin + first, origin + last + 1, word)):
            rows[ROW * now.count + field] = value
        now.count.set(now.count + 1)
        return origin + last + 1

    now.count.set(0)
    with s.while_(lambda: (now.task < tasks) & (now.count < room)):
        with s.if_(now.hit < counts[now.task]):
            hit = hits[now.task * chunk + now.hit]
            place, word = hit >> 32, now.word.eq(NO_WORD).choose(hit & 0xFFFFFFFF, now.word)
            if longest:
                with s.if_(origin + place >= now.free):
                    now.free.set(add(place, word))
            else:
                add(place, word)
                now.word.set(shorter[word])
            now.hit.set(now.hit + wide(now.word.eq(NO_WORD)))
        with s.else_():
            now.task.set(now.task + 1)
            now.hit.set(0)
    now.save()
    return s.function("list_matches")


def print_matches() -> low.Function:
    """Prints rows until the next might not fit. Each spelling has its line's end already."""
    s = Script()
    now = Registers(s, Printing)
    rows, count = s.array("rows", Scalar.I64), s.scalar("count")
    spellings, starts = s.array("spellings", Scalar.U8), Table(s, "starts")
    prefix, prefix_size = s.array("prefix", Scalar.U8), s.scalar("prefix_size")
    out, room = s.array("out", Scalar.U8), s.scalar("room")

    def append(source: Array, start: Value | int, size: Value) -> None:
        with s.if_(size <= SLACK):
            out.store(now.used, source.load(start, SLACK))
        with s.else_():
            out.copy(now.used, source, start, size)
        now.used.set(now.used + size)

    now.used.set(0)
    with s.while_(lambda: now.row < count):
        start, end, word = (rows[ROW * now.row + field] for field in range(ROW))
        size = starts[word + 1] - starts[word]
        s.break_if(now.used + prefix_size + 2 * (_WIDEST_NUMBER + 1) + size + SLACK > room)
        append(prefix, 0, prefix_size)
        for number in start, end:
            _decimal(s, out, now.used, number.cast(Scalar.U64))
            out[now.used] = ord("\t")
            now.used.set(now.used + 1)
        append(spellings, starts[word], size)
        now.row.set(now.row + 1)
    now.save()
    return s.function("print_matches")


def _decimal(s: Script, out: Array, used: Variable, number: Value) -> None:
    large = number >= 10**8
    leading = _digits(large.choose(number // 10**8, number))
    blank = (leading | 1 << 56).bitwise(BitOp.TRAILING_ZEROS) & 56
    out.store(used, ((leading | _ZEROS) >> blank).view(Scalar.U8, 8))
    used.set(used + 8 - wide(blank >> 3))
    with s.if_(large):
        out.store(used, (_digits(number % 10**8) | _ZEROS).view(Scalar.U8, 8))
        used.set(used + 8)


def _digits(number: Value) -> Value:
    """Eight digits, a byte each and the first lowest. A product divides several fields."""
    fours = number // 10_000 | number % 10_000 << 32
    hundreds = fours * 10_486 >> 20 & 0x7F0000007F
    twos = fours - 100 * hundreds << 16 | hundreds
    tens = twos * 103 >> 10 & 0x000F000F000F000F
    return twos - 10 * tens << 8 | tens
