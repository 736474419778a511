"""Whole files as benchmark suites write them: headers, macros, `main`, and variables all round."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import polyopt
from polyopt.api.c_files import read_c
from polyopt.cli import main
from polyopt.frontend.c.request import Request
from polyopt.nest.affine import FALSE
from polyopt.nest.printer import to_python
from tests.frontend.c.inspection import floats, ints, source_of

HARNESS = """
    #ifndef HARNESS_H
    # define HARNESS_H
    # include <stdlib.h>
    # ifndef PADDING
    #  define PADDING 0
    # endif
    # ifdef USE_VLA
    #  define SELECT(fixed, varying) varying
    # else
    #  define SELECT(fixed, varying) fixed
    # endif
    # define ARRAY_2D(name, D1, D2, d1, d2) \\
        name[SELECT(D1, d1) + PADDING][SELECT(D2, d2) + PADDING]
    # define NEW_2D(name, type, D1, D2, d1, d2) \\
        type ARRAY_2D((*name), D1, D2, d1, d2); \\
        name = (type(*)[D1 + PADDING][D2 + PADDING])allocate(D1 * D2, sizeof(type));
    # define BOUND(fixed, varying) varying
    extern void *allocate(unsigned long long int n, int size);
    #endif
"""
SIZES = """
    #pragma once
    #if !defined(SMALL) && !defined(N)
    # define N 1000
    #elif defined SMALL && 1ULL << 40 > 2
    # define N 12
    #endif
    #define _BOUND_N BOUND(N, n)
    #ifdef SINGLE
    # define DATA_TYPE float
    # define VALUE(x) x##f
    # define ROOT(x) sqrtf(x)
    #else
    # define DATA_TYPE double
    # define VALUE(x) x
    # define ROOT(x) sqrt(x)
    #endif
"""
SUITE = """
    #include <stdio.h>
    #include <unistd.h>
    #include <math.h>
    #include <harness.h>
    #include "sizes.h"
    #include "sizes.h"
    #define f 3 /* not the f of 0.1f */

    typedef struct { __int128 wide; void (*hook)(int); } exotic;
    static int old_style(a, b) int a, b; { __asm__ volatile("" ::: "memory"); return a ?: b; }
    static void print(int n, DATA_TYPE ARRAY_2D(A, N, N, n, n)) {
      for (int i = 0; i < n; i++) fprintf(stderr, "%0.2lf }\\n", ({ A[i][i]; }));
    }

    STATIC
    void kernel_roots(int n, DATA_TYPE ARRAY_2D(A, N, N, n, n))
    {
      int i, j;
      DATA_TYPE z[N], eps = VALUE(0.1);
    #pragma scop
      for (i = _BOUND_N - 1; i >= 0; i--) {
        z[i] = VALUE(-2.0) * (DATA_TYPE)i;
    #pragma omp simd
        for (j = 0; j < _BOUND_N; j++)
          A[i][j] = ROOT(A[i][j]) <= eps + 1 ? z[i] : A[i][j] / VALUE(3.e0);
      }
    #pragma endscop
    }

    #ifndef LIBRARY
    int main(int argc, char **argv) {
      int n = N;
      NEW_2D(A, DATA_TYPE, N, N, n, n);
      kernel_roots(n, *A);
      if (argc > 42 && !strcmp(argv[0], "")) print(n, *A);
      free((void *)A);
    }
    #endif
"""
IN_MAIN = """
    #include <stdio.h>
    #include <sys/time.h>
    #pragma declarations
    double a[8][8], total, unused[3];
    #pragma enddeclarations
    int i;
    static int weights[2] = {2, 3};
    #define TIMED(x) x;

    int main(int argc, char *argv[]) {
      struct timeval start;
      timespan_t elapsed;
      int n = 8, steps = atoi(argv[1]), j, last;
      register double t;
      double (*out)[n] = malloc(sizeof(double[n][n]));
      for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i][j] = i + j;
      TIMED(gettimeofday(&start, NULL));
      if (argc > 1) {
    #pragma scop
        int count = 0;
        for (i = 0; i < steps; i++)
          for (j = 0; j < n; j++) {
            t = a[i][j] * weights[j % 2];
            total += out[i][j] = t;
            count++;
          }
        last = i;
    #pragma endscop
        printf("%d", count);
      }
      for (i = 0; i < n; i++) for (j = 0; j < n; j++) printf("%f %d", out[i][j], last);
    }
"""
SCALE = "void f(int n, double s, double a[n][n]) { for (int i = 0; i < n; i++) a[i][i] *= s * K; }"


@pytest.fixture
def suite(write):
    write(SIZES, "sizes.h")
    return write(SUITE), write(HARNESS, "utilities/harness.h").parent


@pytest.mark.parametrize(
    ("macros", "n", "extent"), [("SMALL", 9, 12), ("N=9 SINGLE", 9, 9), ("USE_VLA PADDING=2", 5, 7)]
)
def test_a_suite_as_it_is(suite, gcc, macros, n, extent):
    path, folder = suite
    flags = [f"-D{each}" for each in macros.split()]
    expected = floats(extent, extent, dtype=np.float32 if "SINGLE" in macros else np.float64)
    actual = expected.copy()
    gcc(path, "kernel_roots", f"-I{folder}", "-DSTATIC=", "-DLIBRARY", *flags)(n, expected)
    polyopt.load(path, None, ["STATIC=static", *macros.split()], [folder])(n, actual)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "command", ["run", "check", "explain", "emit --to llvm", "bench --rounds 1"]
)
def test_commands(suite, capsys, command):
    path, folder = suite
    flags = ["-I", str(folder), "-DSMALL", "-D", "STATIC="]
    assert main([*command.split(), f"{path}:kernel_roots", "n=7", *flags]) == 0
    assert command != "run" or "float64 array of shape (12, 12)" in capsys.readouterr().out


def test_run_names_the_scalars_it_needs(write, capsys):
    assert main(["run", str(write(SCALE)), "-DK=2"]) == 2
    assert "needs values for 'n', 's', such as n=100 s=0.5" in capsys.readouterr().err


@pytest.mark.parametrize("more", [[], ["a=int32:40"], ["a=int32:8x5"]])
def test_run_makes_flat_arrays(write, capsys, more):
    text = "void f(int n, int ld, int *a) { for (int i = 0; i < n; i++) a[i * ld + i] = 1; }"
    assert main(["run", str(write(text)), "n=3", "ld=5", *more]) == 0
    assert f"int32 array of shape ({8 if more else 3}, 5)" in capsys.readouterr().out


def test_a_region_in_main_takes_the_variables_it_uses(load):
    kernel = load(IN_MAIN)
    parameters = inspect.signature(kernel).parameters
    assert list(parameters) == ["a", "steps", "out", "total", "weights", "n"]
    a, out = floats(8, 8), np.zeros((8, 8))
    total, last, count = kernel(a, 3, out, total=1.0)
    np.testing.assert_array_equal(out[:3], a[:3] * np.tile([2, 3], 4))
    assert (total, last, count) == (pytest.approx(1 + out.sum()), 3, 24)
    kernel.check(a, 3, out)


def test_globals_follow_the_parameters(load):
    kernel = load("""
        extern int n; long calls; float in[100], gain = 2;
        float f(float *out) {
          for (int i = 0; i < n; i++) out[i] = gain * in[i];
          return calls++, 1;
        }
    """)
    assert str(inspect.signature(kernel)) == "(out, n, in_, *, calls=None, gain=2.0)"
    out, given = np.zeros(3, np.float32), floats(3, dtype=np.float32)
    assert kernel(out, n=3, in_=given, calls=4) == (1.0, 5)
    np.testing.assert_array_equal(out, 2 * given)


def test_leaving_out_the_rest_of_a_function_is_said(load):
    kernel = load("""
        void f(int unused, int *a) {
          puts("hello");
        #pragma scop
          a[0] = 1;
        #pragma endscop
        }""")
    with pytest.warns(polyopt.PolyoptWarning, match="only the region of `f` .*line 3: `puts`"):
        kernel(ints(1))


def test_regions_with_unsupported_code_between_them(load):
    text = """
        void f(int *a, int *b) {
        #pragma scop
          a[0] = 1;
        #pragma endscop
          puts("between");
        #pragma scop
          b[1] = 2;
        #pragma endscop
        }"""
    a, b = np.zeros((2, 2), np.int32)
    with pytest.warns(polyopt.PolyoptWarning, match="first of the 2 regions .*`puts`.*`f_2`"):
        load(text)(a)
    load(text, "f_2")(b)
    assert (a.tolist(), b.tolist()) == ([1, 0], [0, 2])
    with pytest.raises(polyopt.InputError, match="no function 'f_3'"):
        load(text, "f_3")


def test_the_first_function_with_a_region_is_the_kernel(load):
    body = "(int *a) {\n#pragma scop\na[0] = 1;\n#pragma endscop\n}\n"
    with pytest.warns(polyopt.PolyoptWarning, match=r"`f` is the kernel.*k\.c:g"):
        load(f"void f{body}void g{body}")(ints(1))


@pytest.mark.parametrize(
    ("calls", "samples"),
    [
        ("f(n, 2 * 3, s, a);", {"rows": 40, "columns": 6, "scale": 0.5}),
        ("scanf(0, &n); s++; f(n, n, s, a);", {}),
        ("f(rand(), 7, 2, a);", {"columns": 7, "scale": 2.0}),
        ("f(1, 1, 1, a); f(2, 2, 2, a);", {}),
    ],
)
def test_the_constants_that_the_only_call_passes(write, calls, samples):
    path = write(f"""
        #define N 40
        void f(int rows, int columns, double scale, double *a) {{
          for (int i = 0; i < rows + columns; i++) a[i] *= scale;
        }}
        int main(void) {{ int n = N; double s = 0.5, a[99]; {calls} }}""")
    assert read_c(Request.of(path, None, None, ())).samples == samples


def test_a_factor_of_one_leaves_a_sum(write):
    loop = "void f(int n, double *s, double *a) {{ for (int i = 0; i < n; i++) *s = {} + a[i]; }}"
    plain, scaled = (
        to_python(read_c(Request.of(write(loop.format(term)), None, None, ())).nest)
        for term in ("*s", "1 * *s * 1.0")
    )
    assert plain == scaled


def test_choosing_a_function(write):
    loop = "(int *a) { for (int i = 0; i < 2; i++) a[i] = i; }\n"
    path = write(f"int id(int x) {{ return x; }} void f{loop} int main{loop}")
    assert polyopt.load(path).__name__ == "f"
    assert polyopt.load(path, "id")(3) == 3
    with pytest.raises(polyopt.InputError, match="no function 'g'; it has id, f, main"):
        polyopt.load(path, "g")
    with pytest.raises(polyopt.InputError, match=r"several functions \(f, g\)"):
        polyopt.load(write(f"void f{loop} void g{loop}"))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"note", b"caf\xe9 \x85 don't"),
        lambda text: text.replace(b" ", b"\t").replace(b"int\tf", b"\x0cint f"),
        lambda text: text.replace(b"return", b"ret\\\nurn").replace(b"note", b"\\\nreturn 0;"),
        lambda text: text.replace(b"#define", b"  # /* a\nb */ define") + b"// end\\",
    ],
)
def test_files_as_saved(load, change):
    text = b"#define K \\\n 7\nint f(int x) { // note\n  return x ^ K;\n}"
    assert load(change(text)).py_func(1) == 6
    with pytest.raises(polyopt.SpecError) as caught:
        load(change(text.replace(b"x ^", b"yy ^")))
    assert caught.value.span.text == "yy"


def test_the_cache_follows_headers_and_macros(write, tmp_path):
    path = write('#include "k.h"\nint f(void) { return K + L; }')
    write("#define K 1", "far/k.h")

    def value(**defines):
        return polyopt.load(path, defines=defines, include_dirs=tmp_path / "far")()

    assert (value(L=10), value(L=20)) == (11, 21)
    write("#define K 2", "far/k.h")
    assert value(L=10) == 12
    write("#define K 3", "k.h")
    assert value(L=10) == 13


def test_a_cached_call_needs_no_parser(write):
    script = f"""
import sys, numpy, polyopt
polyopt.load({str(write(SCALE))!r}, defines="K=2")(2, 1.0, numpy.eye(2))
print(*sorted({{"pycparser", "islpy"}} & sys.modules.keys()))"""
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert runs == ["islpy pycparser\n", "\n"]


def test_pickling(load):
    kernel = pickle.loads(pickle.dumps(load(SCALE, defines={"K": 3}).options(threads=1)))
    kernel(2, 2, a := np.eye(2))
    assert (a[1, 1], "threads=1" in repr(kernel)) == (6, True)


def test_arrays_of_any_strides_and_bytes(load):
    kernel = load("""
        void f(int n, const char *s, int **a, int b[9][9]) {
          for (int i = 0; i < n; i++) a[i][1] = b[1][i] = s[i];
        }""")
    a, b = np.zeros((2, 3), np.int32).T, np.zeros((4, 6), np.int32)[::2, ::-2]
    kernel(np.int64(3), b"a\xffc", a, b)
    assert a[:, 1].tolist() == b[1].tolist() == [97, -1, 99]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2.0, 1, np.eye(2)), "'n' is declared as int32, but is a float"),
        ((2**31, 1, np.eye(2)), "'n' does not fit in int32"),
        ((2, "1", np.eye(2)), "'s' is declared as float64, but is a str"),
        ((2, 1, [[1.0]]), "'a' is declared as an array of float64, but is a list"),
        ((2, 1, np.float64(1)), "but is a single number"),
        ((2, 1, np.eye(2, dtype=np.float32)), "but is an array of float32"),
        ((2, 1, np.eye(3)), r"is declared as a\[\]\[2\], but has the shape \(3, 3\)"),
        ((2, 1, np.zeros(5)), r"but has the shape \(5,\)"),
        ((2, 1, np.zeros((2, 2, 2)).T), "is not contiguous"),
    ],
)
def test_arguments_are_held_to_their_declarations(load, arguments, message):
    with pytest.raises(polyopt.SpecError, match=message):
        load(SCALE, defines="K")(*arguments)


def test_an_excerpt_says_how_to_replace_a_region(load):
    [excerpt] = source_of(load(IN_MAIN)).excerpts()
    replaced = excerpt.text[excerpt.start : excerpt.end]
    assert (replaced[:12], replaced[-15:]) == ("#pragma scop", "#pragma endscop")
    assert excerpt.lines == (20, 29)
    assert {*excerpt.spellings.values()} == {"a", "steps", "out", "total", "weights", "n"}
    assert {*excerpt.live.values()} == {"total", "last", "count"}
    assert [each.name for each in excerpt.declared] == ["count"]
    assert excerpt.storage["out"].first == "out[0][0]"
    assert excerpt.declined == FALSE


def test_an_excerpt_keeps_private_arrays_and_declines_strays(suite, load):
    [excerpt] = source_of(polyopt.load(suite[0], None, "STATIC=", suite[1])).excerpts()
    assert [each.name for each in excerpt.nest.arguments] == ["n", "A", "eps"]
    text = "int f(int n, int p, int *in) { for (int i = 0; i < n; i++) in[i * p + i]++; return n; }"
    [excerpt] = source_of(load(text)).excerpts()
    assert excerpt.text[excerpt.start : excerpt.end] == text[text.index("{") + 1 : -1]
    assert (excerpt.spellings["in_"], excerpt.returned) == ("in", "result")
    assert excerpt.declined.substitute({"n": 3, "p": 3}) == FALSE
    assert excerpt.declined.substitute({"n": 3, "p": 2}) != FALSE


@pytest.mark.parametrize(
    ("before", "after", "is_live"),
    [
        ("", "for (i = 0; i < 3; i++) use(i);", False),
        ("", "for (i = i + 1; i < 3; i++);", True),
        ("", "for (; i < 3; i++);", True),
        ("watch(&(i));", "", True),
        ("while (more()) { use(i);", "}", True),
        ("use(i);", "s.i = 1;", False),
    ],
)
def test_which_scalars_are_live_after_a_region(load, before, after, is_live):
    text = f"""int main() {{ int i, a[9]; {before}
        _Pragma("scop") for (i = 0; i < 9; i++) a[i] = i; _Pragma("endscop")
        {after} use(a); }}"""
    assert bool(source_of(load(text)).excerpts()[0].live) == is_live
