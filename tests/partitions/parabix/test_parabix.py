"""Boolean nests as bit streams, against plain Python."""

import json
import pickle
import platform
import runpy
from pathlib import Path

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk, edit_distance, regex
from polyopt.cli import main
from tests.partitions.parabix.boolean_nests import random_nest

EXAMPLES = Path(__file__).parents[3] / "examples"
SIZES = (1100, 0, 1, 2, 3, 64, 511, 512, 513)


def streamed(function, **options):
    return polyopt.kernel(function, target="parabix", **options)


def flags(*shape, density=0.5):
    return np.random.default_rng(shape).random(shape) < density


def digits(n, below=4, dtype=np.uint8):
    return np.random.default_rng(n).integers(below, size=n).astype(dtype)


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", [2, 3, 5, 6, 14, 18])
def test_random_nests(seed, tmp_path):
    source, arguments = random_nest(seed)
    (path := tmp_path / "nest.py").write_text(source)
    kernel = streamed(polyopt.load(path))
    for n in SIZES:
        assert kernel.check(*arguments(n)).error is None


def runs(m, s, c, n):
    for p in range(1, n):
        m[p] = s[p] | (m[p - 1] & c[p - 1])


def spans_by_end(v, n, longest):
    for p in range(n + 1):
        for l in range(2, min(longest, p) + 1):
            for k in range(1, l):
                if v[k, p - l] and v[l - k, p - l + k]:
                    v[l, p - l] = True


def spans_backwards(v, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 2, min(i + 5, n) + 1):
            for k in range(i + 1, j):
                v[i, j] |= v[i, k] and v[k, j]


def two_tables(s, t, n):
    found = 0
    for l in range(2, 6):
        for i in range(n - l + 1):
            for k in range(1, l):
                s[l, i] |= s[k, i] & t[l - k, i + k]
                t[l, i] |= t[k, i] & s[l - k, i + k]
            if l > 3 and s[l, i]:
                found = 1
    return found


def rolling(text, delta, counts):
    now, then = np.zeros(3, np.bool_), np.zeros(3, np.bool_)
    now[0] = True
    for p in range(len(text)):
        for q in range(3):
            then[q] = False
        for q in range(3):
            if now[q]:
                then[delta[q, text[p]]] = True
        for q in range(3):
            now[q] = then[q]
            counts[q] += now[q]
    return now


def own_table(text, pattern):
    wanted = np.zeros(256, np.bool_)
    for j in range(len(pattern)):
        wanted[pattern[j]] = True
    every, count = True, 0
    for p in range(len(text)):
        every = every and wanted[text[p]]
        if wanted[text[p]]:
            count += 1
    return every, count, count > 5


def windows(text, pattern, out):
    for p in range(len(text) - len(pattern) + 1):
        same = True
        for j in range(len(pattern)):
            if text[p + j] != pattern[j]:
                same = False
        out[p] = same


def states_last(text, delta, on):
    on[0, 0] = 1
    for p in range(len(text)):
        for r in range(3):
            for q in range(3):
                if on[p, q] and delta[q, text[p]] == r:
                    on[p + 1, r] = 1


def far_back(m, rules, n):
    for r in range(len(rules)):
        for p in range(700, n):
            m[rules[r, 0], p] ^= m[rules[r, 1], p - rules[r, 2]]


def parity(m, text):
    for p in range(3, len(text)):
        m[0, p] = m[0, p - 1] ^ (text[p] == 0)
        m[1, p] = m[0, p] if text[p] == 1 else not m[1, p - 3]


def repeats(text, out):
    last = before = 0
    for p in range(len(text)):
        out[p] = text[p] == last != before
        before = last
        last = text[p]
    return last == 2


def subset_sums(items, n):
    sums = np.zeros((len(items) + 1, n + 1), np.uint8)
    sums[0, 0] = 1
    for i in range(len(items)):
        for s in range(n + 1):
            sums[i + 1, s] = sums[i, s]
        for s in range(items[i], n + 1):
            sums[i + 1, s] = max(sums[i + 1, s], sums[i, s - items[i]])
    return sums


def few_mismatches(text, pattern, out):
    for p in range(len(text) - len(pattern) + 1):
        wrong = 0
        for j in range(len(pattern)):
            wrong += text[p + j] != pattern[j]
        out[p] = wrong <= 2


def one_state(text, delta, out):
    state = 0
    for p in range(len(text)):
        state = delta[state, text[p]]
        out[p] = state == 2
    return state


def short_runs(text, out):
    length = 0
    for p in range(len(text)):
        length = min(length + 1, 5) if text[p] else 0
        out[p] = length == 3


def rows_in_turn(text, delta, out):
    live = np.zeros((2, 3), np.bool_)
    for p in range(len(text)):
        for r in range(3):
            live[(p + 1) % 2, r] = r == 0
        for q in range(3):
            if live[p % 2, q]:
                live[(p + 1) % 2, delta[q, text[p]]] = True
        out[p] = live[(p + 1) % 2, 2]


def visits(text, delta, counts):
    state = 2
    for p in range(len(text)):
        state = delta[state, text[p]]
        counts[p % 2, state] += 1


def keyed(text, key, out):
    mark = 1 << 40
    for p in range(len(text)):
        out[p] = text[p] == key[p % 3]
        if text[p] == p % 2:
            mark = -mark
    return mark


def spans_by_start(v, n):
    for j in range(2, n + 1):
        for i in range(j - 2, max(j - 5, 0) - 1, -1):
            for k in range(i + 1, j):
                v[j - i, i] |= v[k - i, i] and v[j - k, k]


DELTA = np.array([[0, 1, 2, 0], [1, 2, 1, 1], [0, 2, 2, 1]])
NESTS = {
    "runs": (runs, lambda n: (flags(n), flags(n + 1, density=0.01), flags(n, density=0.99), n)),
    "uint8": (runs, lambda n: (digits(n, 2), digits(n + 1, 2), digits(n + 2, 2), n)),
    "strided": (runs, lambda n: (flags(3 * n)[::3], flags(n)[::-1], flags(n, 2)[:, 1], n)),
    "by end": (spans_by_end, lambda n: (flags(6, n, density=0.3), n, 5)),
    "diagonals": (spans_backwards, lambda n: (flags(n, n + 1, density=0.3), n)),
    "two tables": (
        two_tables,
        lambda n: (flags(6, n, density=0.1), flags(6, n + 1, density=0.1), n),
    ),
    "rolling": (rolling, lambda n: (digits(n), DELTA, np.arange(3))),
    "own table": (own_table, lambda n: (digits(n).tobytes(), b"\0\1\3")),
    "windows": (windows, lambda n: (digits(n, 2, np.int32), digits(3, 2), np.full(n, 7, np.uint8))),
    "states last": (states_last, lambda n: (digits(n), DELTA, np.zeros((n + 1, 3), np.int32))),
    "repeats": (repeats, lambda n: (digits(n).tobytes(), flags(n))),
    "subset sums": (subset_sums, lambda n: (np.array([3, 70, 5, 600]), n)),
    "mismatches": (few_mismatches, lambda n: (digits(n, 2), digits(7, 2), flags(n))),
    "one state": (one_state, lambda n: (digits(n), DELTA, flags(n))),
    "short runs": (short_runs, lambda n: (digits(n), flags(n))),
    "rows in turn": (rows_in_turn, lambda n: (digits(n), DELTA, flags(n))),
    "visits": (visits, lambda n: (digits(n), DELTA, np.arange(6).reshape(2, 3))),
    "keyed": (keyed, lambda n: (digits(n), b"\3\0\1", flags(n))),
    "by start": (spans_by_start, lambda n: (flags(6, n, density=0.3), n)),
    "parity": (parity, lambda n: (flags(2, n), digits(n))),
    "far back": (far_back, lambda n: (flags(2, n), np.array([[0, 1, 700], [1, 1, 5]]), n)),
}


@pytest.mark.sample(11)
@pytest.mark.parametrize("name", NESTS)
def test_forms_of_nest(name):
    function, arguments = NESTS[name]
    kernel = streamed(function)
    for n in sorted(SIZES):  # the stream must be found where it is the shortest loop too
        assert kernel.check(*arguments(n)).error is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the processor is an x86")
@pytest.mark.parametrize("name", ["strided", "states last"])
def test_narrow_vectors(name):
    function, arguments = NESTS[name]
    assert streamed(function, cpu="x86-64").check(*arguments(1100)).error is None


def test_a_c_function(tmp_path):
    (path := tmp_path / "words.c").write_text("""
        int words(int n, const char text[n], unsigned char m[2][n]) {
            int count = 0;
            for (int p = 1; p < n; p++) {
                m[0][p] = text[p] >= 1 && text[p] <= 2;
                m[1][p] = (m[0][p] && !m[0][p - 1]) || (m[1][p - 1] && text[p] < 0);
                count += m[1][p];
            }
            return count;
        }""")
    kernel = streamed(polyopt.load(path))
    for n in SIZES:
        assert kernel.check(n, digits(n, 5, np.int8) - 2, np.zeros((2, n), np.uint8)).error is None


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["bounded_cyk", "approximate", "automaton"])
def test_examples_agree_with_python_and_with_the_cpu_on_threads(name, capsys):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert " end at " in capsys.readouterr().out
    tokens, rest = {
        "bounded_cyk": lambda: ([b"(", b")"], (*example["balanced_brackets"](), 8)),
        "approximate": lambda: ([b"GA", b"T", b"A", b"CA"], (b"GATTACA", 1)),
        "automaton": lambda: ([b"ab", b"@", b".", b"com", b" "], example["addresses"]()),
    }[name]()
    text = b"".join(tokens[at] for at in digits(600_000, len(tokens)))
    kernel = example[name].options(threads=2)
    for n in (0, 1, 600):
        assert kernel.check(text[:n], *rest).error is None
    ends = kernel(text, *rest)
    assert ends.any() and np.array_equal(ends, kernel.options(target="cpu")(text, *rest))


def test_threads_update_a_table_in_place():
    n = 700_001
    ours, theirs = (flags(6, n, density=0.3) for _ in range(2))
    streamed(spans_by_end, threads=2)(ours, n, 5)
    polyopt.kernel(spans_by_end, layout="source")(theirs, n, 5)
    assert np.array_equal(ours, theirs)


def test_bounds_errors_come_before_any_write():
    m = np.zeros(100, bool)
    with pytest.raises(IndexError, match=r"`s` has shape \(50,\), but the loops need at least"):
        streamed(runs)(m, np.ones(50, bool), flags(100), 100)
    assert not m.any()


def test_a_subscript_from_the_data_fails_as_in_python():
    text, on = digits(700), np.zeros((701, 3), np.int32)
    text[600], expected = 9, on.copy()
    with pytest.raises(IndexError):
        states_last(text, DELTA, expected)
    with pytest.raises(IndexError, match="delta"):
        streamed(states_last)(text, DELTA, on)
    assert np.array_equal(on, expected)


def test_overlapping_arguments():
    both = flags(701)
    assert streamed(runs).check(both[1:], both[:-1], flags(700), 700).error is None


def test_integers_that_are_not_truth_values():
    with pytest.raises(polyopt.ScheduleError, match="`s` holds other values than 0 and 1"):
        streamed(runs)(digits(99, 2), digits(99, 3), digits(99, 2), 99)
    with pytest.warns(polyopt.PolyoptWarning, match="runs as written"):
        streamed(runs).check(digits(99, 3), digits(99, 2), digits(99, 2), 99)
    with pytest.raises(polyopt.ScheduleError, match="other values than 0 to 255"):
        streamed(windows)(np.arange(300, dtype=np.int32), digits(3, 2), np.zeros(300, np.uint8))


def largest(text):
    m = 0
    for p in range(len(text)):
        m = max(m, text[p])
    return m


def after_an_a(text):
    last, count = 0, 0
    for p in range(len(text)):
        count += last == 97
        if text[p] != 32:
            last = text[p]
    return count


@pytest.mark.parametrize(("function", "name"), [(largest, "m"), (after_an_a, "last")])
def test_the_refusal_names_the_scalar_that_keeps_a_byte(function, name):
    with pytest.raises(polyopt.ScheduleError, match=f"`{name}` is carried .* over 64 values"):
        streamed(function)(b"a b")
    assert streamed(function)(b"\0\1\0") == function(b"\0\1\0")


def beyond_a_byte(text):
    count = 0
    for p in range(len(text)):
        count += text[p] == 300
    return count


def halves(text, out):
    for p in range(len(text)):
        out[p] = text[p] // 2


def test_an_array_is_checked_even_if_small_values_would_not_matter():
    with pytest.raises(polyopt.ScheduleError, match="other values than 0 to 255"):
        streamed(beyond_a_byte)(np.arange(400))
    with pytest.raises(polyopt.ScheduleError, match="other values than 0 and 1"):
        streamed(halves)(digits(99), np.zeros(99, np.uint8))


def test_pipelines_are_kept_by_the_values_of_small_arrays(monkeypatch):
    kernel, pattern = streamed(own_table), digits(2)
    before = kernel(digits(900), pattern)
    pattern += 1
    assert kernel(digits(900), pattern) == own_table(digits(900), pattern) != before
    monkeypatch.setattr("polyopt.passes.parabix.compile_pipeline", None)
    assert streamed(own_table)(digits(77), pattern) == own_table(digits(77), pattern)


def later(m, n):
    for p in range(n - 2, -1, -1):
        m[0, p] |= m[0, p + 1]


def mirrored(m, n):
    for p in range(n):
        m[0, p] |= m[0, n - 1 - p]


def halved(m, n):
    for p in range(n):
        m[0, p] |= m[0, p // 2]


def numbered(m, n):
    last = 0
    for p in range(n):
        if m[0, p]:
            last = p
    return last


def long_runs(m, n):
    length = 0
    for p in range(n):
        length = length + 1 if m[0, p] else 0
        m[1, p] = length > 3


def weighed(m, n):
    total = 0.0
    for p in range(n):
        total += 0.5 * m[0, p]
    return total


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (later, (flags(1, 99), 99), r"`m\[0, p \+ 1\]` reads a later position"),
        (mirrored, (flags(1, 99), 99), r"`m\[0, n - 1 - p\]` is no constant distance"),
        (halved, (flags(1, 99), 99), r"`m\[0, p // 2\]` does not move .* one position"),
        (numbered, (flags(1, 99), 99), "`last` uses a position"),
        (long_runs, (flags(2, 99), 99), "`length` is carried .* over 64 values"),
        (weighed, (flags(1, 99), 99), "`total` is given other values"),
        (cyk, (np.ones((9, 8)), 8), r"`v\[l, i\]` is a float"),
        (cyk, (flags(2001, 2000), 2000), r"`v\[k, i\]` .* past the limit of 100,000"),
        (edit_distance, (digits(99), digits(4)), r"`d\[., .\]` "),
    ],
)
def test_refusals_name_the_access_and_its_line(function, arguments, message):
    with pytest.raises(polyopt.ScheduleError, match=message) as caught:
        streamed(function)(*arguments)
    assert caught.value.span.line > function.__code__.co_firstlineno


@pytest.mark.parametrize(
    "limit", ["partitions.parabix.memory.MOST_LINES", "codegen.parabix.nest.MOST_OPERATIONS"]
)
def test_limits_on_the_unrolled_nest(limit, monkeypatch):
    monkeypatch.setattr(f"polyopt.{limit}", 30)
    with pytest.raises(polyopt.ScheduleError, match=r"`v\[l, i\]` .* limit (of|is) 30"):
        streamed(cyk).emit("pablo", flags(13, 12), 12)


def test_explain_shows_the_lattice_choosing_the_end_of_a_span():
    report = streamed(cyk).explain(flags(9, 8), 8)
    data = report.to_dict()
    verdicts = {each["partition"]: each["verdict"] for each in data["candidates"]}
    assert data["axis"] == "J(l + i)"
    assert "`v[l - k, i + k]` reads a later position" in verdicts["J(i)"]
    distances = {each["access"]: each["distances"] for each in data["reads"]}
    assert distances == {"v[l, i]": [0], "v[k, i]": [*range(1, 8)], "v[l - k, i + k]": [0]}
    assert "J(l + i)" in str(pickle.loads(pickle.dumps(report)))
    assert "J(l + i)" in report.to_html()


def test_a_run_is_a_match_star_and_other_cycles_are_loops():
    pablo = polyopt.kernel(runs).emit("pablo", *NESTS["runs"][1](9))
    assert "MatchStar" in pablo and "while" not in pablo
    assert "while" in polyopt.kernel(rolling).emit("pablo", *NESTS["rolling"][1](99))
    assert "kernel regex" in streamed(regex).emit("llvm")


def test_commands(capsys):
    def output(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    assert "the parabix target matches Python" in output("check regex n=500 --target parabix")
    assert "Advance(" in output("emit regex --to pablo")
    report = json.loads(output("explain regex --target parabix --json"))
    assert report["axis"] == "J(p)"
    assert "contracted to carries" in report["tables"][0]["becomes"]
    assert "parabix" in output("bench regex n=500 --target parabix --layouts source --rounds 1")
