"""The public module `polyopt.bits`, its page, and `polyopt emit` on its programs."""

import random
import re

import numpy as np
import pytest

from polyopt import InputError, ScheduleError, SpecError, bits
from polyopt.cli import main

TEXT = bytes(random.Random(0).choices(b"abAZ019 .\n\xc3\xa9", k=5000))


@bits.program
def numbers(text):
    digit = text.between("0", "9")
    starts = digit & ~bits.advance(digit)
    return starts, bits.scan_thru(starts, digit)


def test_every_form_of_the_result():
    spans = [each.span() for each in re.finditer(rb"[0-9]+", TEXT + b".")]
    starts, ends = map(list, zip(*spans, strict=True))
    assert [each.tolist() for each in numbers.positions(TEXT + b".")] == [starts, ends]
    assert numbers.count(TEXT + b".") == (len(spans), len(spans))
    marks = tuple(sum(1 << p for p in each) for each in (starts, ends))
    assert numbers.marks(TEXT + b".") == numbers.interpret(TEXT + b".") == marks


@pytest.mark.parametrize("kind", [bytearray, memoryview, lambda b: np.frombuffer(b, np.uint32)])
def test_any_buffer_is_a_text(kind):
    assert numbers.marks(kind(TEXT)) == numbers.marks(TEXT)


def test_an_empty_text():
    assert numbers.count(b"") == numbers.marks(b"") == numbers.interpret(b"") == (0, 0)
    assert [len(each) for each in numbers.positions(b"")] == [0, 0]


def test_translation():
    @bits.program
    def upper(text):
        return [*text[:5], text[5] & ~text.between("a", "z"), *text[6:]]

    assert upper.translate(TEXT, threads=2, segment=512) == TEXT.upper()


def test_a_literal_is_utf8():
    program = bits.program(lambda text: text.literal("éa"))
    assert program.positions(TEXT).tolist() == [
        m.end() - 1 for m in re.finditer("éa".encode(), TEXT)
    ]


@pytest.mark.parametrize("distance", [0, 1, 64, 700])
def test_lookahead_in_any_stream_sees_zeros_past_the_end(distance):
    @bits.program
    def program(text):
        streams = [text[0] ^ text[1], ~text[0], text.ones, bits.match_star(text[4], text[5])]
        streams.append(bits.advance(bits.lookahead(streams[-1], 3)))
        return [*streams, *(bits.lookahead(each, distance) for each in streams)]

    marks = program.marks(TEXT, segment=512)
    assert marks[5:] == tuple(each >> distance for each in marks[:5])
    assert marks == program.interpret(TEXT)


def test_a_loop_with_negation_finds_escaped_bytes():
    @bits.program
    def escaped(text):
        return bits.closure(text.zeros, lambda done: bits.advance(text.one_of("\\") & ~done))

    text = bytes(random.Random(1).choices(b"\\\\\\x", k=3000)) + b"\\" * 1201 + b"xx"
    wanted = [each.start(1) for each in re.finditer(rb"\\(.)", text)]
    assert escaped.positions(text).tolist() == wanted


def leaking(text):
    inside = []
    bits.when(text[0], lambda x: inside.append(x) or x)
    return inside


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda t: None, "must give one or more bit streams"),
        (lambda t: [], "must give one or more bit streams"),
        (lambda t: [t[0], 1], "expected a bit stream, not int"),
        (lambda t: t[0] & 1, "needs two bit streams"),
        (lambda t: bits.advance(t), "expected a bit stream, not Text"),
        (lambda t: bits.advance(t[0], -1), "a distance must be"),
        (lambda t: bits.lookahead(t[0], 1 << 17), "a distance must be"),
        (lambda t: bits.when(t[0], bits.lookahead), "cannot look ahead"),
        (lambda t: bits.fixed_point([t[0]], lambda x: [x, x]), "gave 2 streams for 1"),
        (lambda t: t.one_of("é"), "more than one byte"),
        (lambda t: t.one_of([256]), "from 0 to 255"),
        (lambda t: t.between("z", "a"), "comes after"),
        (lambda t: t.literal(""), "empty literal"),
        (leaking, "used outside"),
    ],
)
def test_a_faulty_function_is_refused(function, complaint):
    with pytest.raises(SpecError, match=complaint):
        bits.program(function)


@pytest.mark.parametrize(
    ("call", "error", "complaint"),
    [
        (lambda: numbers.count("text"), InputError, "Encode it"),
        (lambda: numbers.count(memoryview(TEXT)[::2]), InputError, "contiguous"),
        (lambda: numbers.count(TEXT, mode="fast"), InputError, "unknown mode"),
        (lambda: numbers.count(TEXT, thread=2), InputError, "unknown option 'thread'"),
        (lambda: numbers.count(TEXT, threads=0), InputError, "positive"),
        (lambda: numbers.count(TEXT, threads="2"), InputError, "positive integer"),
        (lambda: numbers.count(TEXT, segment=1.5), InputError, "positive integer"),
        (lambda: bits.program(lambda t: [*t, t[0]]).translate(TEXT), SpecError, "room for 8"),
        (lambda: numbers.emit("c"), InputError, "choose from"),
        (lambda: numbers.options(cpu="z80"), ScheduleError, "unknown cpu"),
        (lambda: numbers.options(block_bits=100).count(TEXT), ScheduleError, "64, 128"),
    ],
)
def test_a_faulty_call_is_refused(call, error, complaint):
    with pytest.raises(error, match=complaint):
        call()


FILE = """
from polyopt import bits

@bits.program
def after(text):
    return bits.when(text[7], lambda high: bits.advance(high & ~text[6], 2))

@bits.program
def other(text):
    return text[0]

def total(x):
    for i in range(1, len(x)):
        x[0] += x[i]
"""


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        (":after --to pablo", 0, "    if t1:\n        r2 = Advance(t1 & ~basis[6], 2)\n"),
        (":after --to llvm --cpu haswell", 0, "<4 x i64>"),
        (":after --to c", 2, "choose from"),
        (":after n=3 --to pablo", 2, "takes no values"),
        (":total --to pablo", 2, "is a float"),
        (":lost --to pablo", 2, "it has after, other"),
        (" --to pablo", 2, "several bit programs"),
    ],
)
def test_the_emit_command(arguments, status, shown, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.py").write_text(FILE)
    assert main(f"emit spec.py{arguments}".split()) == status
    assert shown in capsys.readouterr()[bool(status)]


def test_an_array_of_strings_is_no_text():
    for text in np.array(["12"]), np.array([b"12"], object):
        with pytest.raises(InputError, match="array of strings"):
            numbers.count(text)


def test_none_is_the_default_number_of_threads():
    assert numbers.count(TEXT, threads=None, segment=None) == numbers.count(TEXT)
