"""Python kernels as C functions: results, statuses, threads, names and warnings."""

import copy
import re
import subprocess
from math import exp

import numpy as np
import pytest

import polyopt
from polyopt.codegen.c import syntax
from tests.codegen.c import c_harness
from tests.codegen.c.c_harness import assert_close, compile_quietly, load
from tests.programs import intervals

QUICK = ("-O0", "-march=native", "-fopenmp")


def agree(function, values, folder, *how, **options):
    text = polyopt.kernel(function, **options).emit("c", *values)
    expected = copy.deepcopy(values)
    function(*expected)
    assert load(text, folder, *how)(*values) == 0
    assert_close(values, expected)
    return text


# With `max_plus` and `matrix_chain` below, these stand for all the interval programs. The others
# need nothing more of the C back end.
DISTINCT = (
    *("offsets", "log_sum", "nussinov_by_partner", "search_tree_with_sums", "product"),
    *("triangulation", "lower_triangle", "recognise", "search_tree", "batch"),
)


@pytest.mark.parametrize("name", DISTINCT)
@pytest.mark.slow
def test_interval_programs(name, tmp_path):
    function, make = intervals.CASES[name]
    compiler = ("gcc", "clang")[len(name) % 2]
    agree(function, make(21), tmp_path, compiler, QUICK, cpu="x86-64", tile=[8])


@pytest.fixture(scope="module")
def max_plus():
    function, make = intervals.CASES["max_plus"]
    kernel = polyopt.kernel(function, cpu="skylake-avx512")
    return kernel.emit("c", *make(3)), make


@pytest.mark.sample(1)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", [("-O1", "-std=c11", "-pedantic"), ("-O2", "-fopenmp", "-march=native")]
)
def test_threads_and_wide_vectors_anywhere(max_plus, compiler, flags, tmp_path):
    text, make = max_plus
    values, expected = make(301), make(301)
    polyopt.kernel(intervals.max_plus, layout="source")(*expected)
    assert load(text, tmp_path, compiler, flags)(*values) == 0
    assert_close(values, expected)


def test_register_tiles_are_variables(max_plus):
    text, _ = max_plus
    assert re.search(r"i32x16 registers\w+ = load_i32x16", text)
    assert not re.search(r"registers\w*\[", text)
    assert max(map(len, text.splitlines())) <= 100


def shift(a, b, n):
    for i in range(n):
        a[i] = b[i] + 1


def test_overlap_strides_and_statuses(tmp_path):
    text = polyopt.kernel(shift).emit("c", np.zeros(9)[::2], np.zeros(9)[::2], 3)
    run = load(text, tmp_path)
    for views in (
        lambda x: (x[1:], x[:-1]),
        lambda x: (x[:-1], x[::-1]),
        lambda x: (x[:40:-1], x[:39]),
        lambda x: (np.lib.stride_tricks.as_strided(x, (39,), (0,)), x[41:]),
    ):
        found, expected = np.arange(80.0), np.arange(80.0)
        assert run(*views(found), 39) == 0
        shift(*views(expected), 39)
        assert_close([found], [expected])
    a = np.zeros(5)
    status = run(a, np.zeros(3), 5)
    assert re.search(rf"\* +{status}  IndexError at line \d+: `b` has shape", text)
    assert not a.any()
    assert run(a, a, 1 << 40) == -1


def guarded(a, c, n):
    for i in range(n):
        if c[i] > 0:
            a[i] += 1


def test_a_declined_call_runs_as_written(tmp_path):
    agree(guarded, (np.zeros(3), np.array([1, 0, 1, 0, 0]), 5), tmp_path)


def moments(x):
    squares = np.zeros(len(x))
    total = 0.0
    for i in range(len(x)):
        squares[i] = x[i] * x[i]
        total += x[i]
    return total, squares


def test_results(tmp_path):
    x, results = np.arange(37.0), {"total": np.zeros(1), "squares": np.zeros(37)}
    text = polyopt.kernel(moments).emit("c", x)
    order = [name for _, name in c_harness.signature(text)[1][2:]]
    outputs = [results["squares" if "squares" in name else "total"] for name in order]
    assert load(text, tmp_path)(x, *outputs) == 0
    assert_close(results.values(), moments(x))


def lookup(out, table, at):
    scaled = np.zeros(len(table))
    for k in range(len(table)):
        scaled[k] = 2 * table[k]
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = scaled[at[i, j]]


def test_a_failure_on_a_thread_frees_its_memory(tmp_path):
    at = np.zeros((300, 300), np.uint8)
    at[211, 7] = 9
    values = (np.zeros(at.shape, np.uint8), np.ones(9, np.uint8), at)
    text = polyopt.kernel(lookup, cpu="x86-64").emit("c", *values)
    assert "reduction(max : status)" in text
    counted = text.replace("__builtin_malloc(", "(blocks++, malloc)(")
    counted = counted.replace("__builtin_free(", "(blocks--, free)(")
    counted = f"#include <stdlib.h>\nint blocks;\n{counted}int held(void) {{ return blocks; }}"
    built = c_harness.library(counted, tmp_path)
    status = built.polyopt_lookup(*map(c_harness.foreign, c_harness.arguments(text, values)))
    assert re.search(rf"\* +{status}  IndexError at line \d+: subscript", text)
    assert built.held() == 0


def test_sanitisers_find_nothing(tmp_path):
    function, make = intervals.CASES["matrix_chain"]
    values, expected = make(19), make(19)
    text = polyopt.kernel(function, cpu="skylake-avx512").emit("c", *values)
    given = list(c_harness.arguments(text, values))
    main = c_harness.program(lambda x: f"polyopt_matrix_chain({', '.join(x)})", given, text)
    (tmp_path / "main.c").write_text(main)
    flags = ("-fsanitize=undefined,address", "-fno-sanitize-recover=all", "-lm")
    compile_quietly("gcc", tmp_path / "main.c", tmp_path / "main", *flags)
    output = subprocess.check_output([tmp_path / "main"], env={"ASAN_OPTIONS": "detect_leaks=0"})
    c_harness.read_back(output, given)
    function(*expected)
    assert_close(values, expected)


def axpy(y, a, x):
    for i in range(len(y)):
        y[i] = a[i] * x[i] + y[i]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_nothing_is_contracted_outside_a_reduction(compiler, tmp_path):
    y, a, x = np.random.default_rng(0).random((3, 99))
    expected = a * x + y
    text = polyopt.kernel(axpy).emit("c", y, a, x)
    assert load(text, tmp_path, compiler, ("-O2", "-march=native"))(y, a, x) == 0
    np.testing.assert_array_equal(y, expected)


def register(double, int64_t, NAN, λ, 数, _Bool, __x, load_f64x8, main, fabs):
    for switch in range(len(double)):
        linux = exp(int64_t[switch]) + abs(NAN) * λ
        for é in range(2):
            double[switch] += linux + 数 + _Bool + __x + load_f64x8 + main * fabs + é


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_awkward_names(compiler, tmp_path):
    values = (np.ones(19), np.arange(19.0), *(k - 2.5 for k in range(8)))
    text = agree(register, values, tmp_path, compiler, QUICK)
    assert text.isascii()
    assert "double lambda," in text


@pytest.mark.parametrize("name", ["*", "a??", "??=\\", "x\n#error ü", "* y\\"])
def test_a_file_name_stays_text(name, tmp_path):
    path = tmp_path / f"{name}.py"
    path.write_text("def f(a):\n    for i in range(3):  # */ ??/\n        a[i] = 1\n")
    text = polyopt.load(path).emit("c", np.zeros(3))
    (tmp_path / "f.c").write_text(text)
    compile_quietly("gcc", tmp_path / "f.c", tmp_path / "f.o", "-c", "-std=c11")


def test_any_text_stays_in_its_comment_or_string(tmp_path):
    texts = ["*/ x /*/", "??/", "a???/\\", 'x\n"\\', "\udcff\r\0", "w " * 47 + "*\\ /" * 9]
    lines = [
        line for text in texts for line in syntax.comment([text, text]) + syntax.comment([text])
    ]
    lines.append(f"const char *texts[] = {{{', '.join(map(syntax.string, texts))}}};\n")
    (tmp_path / "f.c").write_text("\n".join(lines))
    for compiler in ("gcc", "clang"):
        compile_quietly(compiler, tmp_path / "f.c", tmp_path / "f.o", "-c", "-std=c11")
