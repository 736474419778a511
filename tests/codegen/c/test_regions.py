"""C files with their regions replaced, against the same compiler's build of the original."""

import re
import subprocess

import pytest

import polyopt
from benchmarks import kernels
from polyopt.cli import main
from tests.codegen.c import c_harness

# The original text follows the call. A mark at its start shows whether it ran.
FALLBACK = re.compile(
    r"(polyopt_\w+\([^;{]*\) \{\n(?:[^{}]*\} else \{\n)?)(?!(?s:.*)End of the gen)"
)


@pytest.mark.parametrize("name", kernels.KERNELS)
@pytest.mark.slow
def test_kernels(name, tmp_path):
    benchmark = kernels.KERNELS[name]
    found, expected = (benchmark.arguments(benchmark.small) for _ in range(2))
    text = polyopt.load(benchmark.path).options(cpu="x86-64").emit("c", *found)
    text, count = FALLBACK.subn(r"\1__builtin_trap();\n", text)
    assert count == 1
    path = tmp_path / "emitted.c"
    path.write_text(text)
    compiler = c_harness.find(("gcc", "clang")[len(name) % 2])
    kernels.build(path, name, compiler, ("-O0", *c_harness.WARNINGS))(*found)
    benchmark.build(c_harness.find("gcc"), ("-O0",))(*expected)
    c_harness.assert_close(found, expected)


@pytest.fixture
def compare(tmp_path):
    """Both programs print the same. Gives how often the emitted one ran its original text."""

    def output(compiler, text, suffix, *flags):
        (path := tmp_path / f"built{suffix}").write_text(text, errors="surrogateescape")
        c_harness.compile_quietly(compiler, path, tmp_path / "built", *flags, "-lm")
        return subprocess.run([tmp_path / "built"], capture_output=True, check=True).stdout

    def run(text, *flags, emit=(), suffix=".c"):
        source, emitted = tmp_path / f"source{suffix}", tmp_path / "emitted.c"
        source.write_text(text, errors="surrogateescape")
        assert main(["emit", str(source), "--to", "c", "-o", str(emitted), *emit]) == 0
        replaced = emitted.read_text(errors="surrogateescape")
        marked = FALLBACK.sub(r"\1putchar('@');\n", replaced)
        expected = output("gcc", text, suffix, "-w", *flags)
        for compiler in ("gcc", *c_harness.installed("clang")[:1]):
            found = output(compiler, marked, suffix, "-O1", "-march=native", *flags)
            assert found.replace(b"@", b"") == expected
        return found.count(b"@")

    return run


HARNESS = """\
#define _GNU_SOURCE
#include <stdio.h>
#include <math.h>
#ifndef N
#define N 23
#endif
#ifndef REAL
#define REAL double
#endif
#define mask 0x7 /* caf\udce9 } */
#define data "{"
#define lane(x) x
static REAL table[N][N + 1], scale = 2;
static int allocate, f64x8, overlap;

#ifdef ABSENT
int absent;
#endif
/* The kernel. */
static
long kernel(int n, REAL a[N][N], long long counts[n])
{
  int i, j;
  long total = 5;
#pragma scop
  REAL last = 0;
  for (i = 0; i < n; i++)
    for (j = 0; j < N - 2; j++) {
      table[i][j + 1] = scale * a[j][i] + sqrt(4.0 * n * n);
      counts[i] += j & mask;
      total += i * j;
      last = a[i][j];
    }
#pragma endscop
  return total + i + (long)last + allocate + f64x8 + overlap;
}

int main(void) {
  static REAL a[N][N];
  long long counts[N] = {0};
  for (int k = 0; k < N * N; k++) a[k / N][k % N] = k % 11;
  printf("%ld %s\\n", kernel(N - 1, a, counts), data);
  for (int k = 0; k < N * N; k++) printf("%g %lld\\n", (double)table[k / N][k % N], counts[k % N]);
}
"""


def test_a_harness_with_globals_macros_and_live_scalars(compare):
    assert compare(HARNESS) == 0
    assert compare(HARNESS, "-DN=9", emit=["-DN=9"]) == 0


@pytest.mark.sample(1)
@pytest.mark.parametrize("flag", ["-DN=9", "-DREAL=float"])
def test_other_macros_get_the_original_text(compare, flag):
    assert compare(HARNESS, flag) == 1


def test_overlap_and_subscripts_before_the_start_get_the_original_text(compare):
    text = """\
#include <stdio.h>
int smooth(int n, int from, int *a, const int *b) {
  int sum = 0;
  for (int i = from; i < n; i++) { a[i] = b[i] + 1; sum += a[i]; }
  return sum;
}
int main(void) {
  int x[200] = {0};
  printf("%d\\n", smooth(100, 0, x, x + 100));
  printf("%d\\n", smooth(99, 0, x + 1, x));
  printf("%d\\n", smooth(50, -3, x + 10, x + 100));
  printf("%d\\n", smooth(0, 0, 0, 0));
}
"""
    assert compare(text) == 2


def test_several_regions_flat_arrays_and_tables(compare):
    text = """\
#include <stdio.h>
static const int score[3] = {5, 7, 11};
void f(int n, int m, int *a, const unsigned char *kind) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      a[i * m + j] = score[kind[j]] * i;
#pragma endscop
  a[0] = a[1];
#pragma scop
  for (int i = 1; i < n; i++) a[i] += a[i - 1] + i;
#pragma endscop
}
int main(void) {
  int a[35];
  f(5, 7, a, (const unsigned char[]){0, 1, 2, 2, 1, 0, 1});
  for (int k = 0; k < 35; k++) printf("%d ", a[k]);
}
"""
    assert compare(text) == 0


@pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning")
def test_every_region_of_every_function_is_replaced(compare):
    text = """\
#include <stdio.h>
void f(int n, int *a) {
#pragma scop
  for (int i = 0; i < n; i++) a[i] = i * i;
#pragma endscop
  printf("%d ", a[3]);
#pragma scop
  for (int i = 1; i < n; i++) a[i] += a[i - 1];
#pragma endscop
}
int main(void) {
  int a[9], sum = 0;
  f(9, a);
#pragma scop
  for (int i = 0; i < 9; i++) sum += a[i];
#pragma endscop
  printf("%d", sum);
}
"""
    assert compare(text) == 0  # a pragma that was left would be a warning


def test_no_memory_gets_the_original_text(compare, tmp_path):
    text = (kernels.KERNELS["edit_distance"].path.read_text()) + (
        '#include <stdio.h>\nint main(void) { int d; edit_distance(3, 4, &d, "abc", "xbcd");'
        'printf("%d", d); }\n'
    )
    assert (
        compare("#include <stdio.h>\n" + text, "-D__builtin_malloc(x)=((void)(x), (void *)0)") == 1
    )


ROWS = """\
#include <stdio.h>
#include <stdlib.h>
void f(int n, int **a, int *const b[]) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] += a[i - 1][j] + (b[i][j] > 2 ? b[i][0] : j);
}
int main(void) {
  enum { N = 19 };
  static int pool[3 * N * N];
  int *a[N], *b[N];
  for (int k = 0; k < 3 * N * N; k++) pool[k] = k % 7;
  for (int i = 0; i < N; i++) a[i] = pool + (A), b[i] = pool + (B);
  b[0] = 0;
  f(N, a, b), f(0, 0, 0);
  for (int k = 0; k < 3 * N * N; k++) printf("%d ", pool[k]);
}
"""


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("a", "b", "fallbacks"),
    [
        ("i * N", "(N + i) * N", 0),
        ("(N - i) * (N + 1)", "(2 * N + i) * N", 0),
        ("i * (2 * N + 3)", "i * (2 * N + 3) + N", 0),
        ("i * (2 * N + 3)", "i * (2 * N + 3) + N - 1", 1),
        ("i * (N - 1)", "(N + i) * N", 1),
        ("(i ^ 2) * N", "(2 * N + i) * N", 1),
    ],
    ids=["blocks", "downwards", "alternating", "overlapping", "windows", "swapped"],
)
def test_rows_behind_pointers(compare, a, b, fallbacks):
    assert compare(ROWS, f"-DA={a}", f"-DB={b}") == fallbacks


def test_three_axes_of_pointers_are_refused(tmp_path, capsys):
    path = tmp_path / "f.c"
    path.write_text("void f(int n, int ***a) { for (int i = 0; i < n; i++) a[i][i][i] = 0; }\n")
    assert main(["emit", str(path), "--to", "c"]) == 2
    assert "has pointers and over two axes" in capsys.readouterr().err


BRANCHES = """\
#include <assert.h>
#include <stdio.h>
#ifdef QUIET
#define puts(text)
#endif
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || defined(SWAP)
#define WORD(p) ((p)[0] << 8 | (p)[1])
#else
#define WORD(p) ((p)[1] << 8 | (p)[0])
#endif
#ifndef STEP
#define STEP 1
#endif
#ifdef __FAST_MATH__
static const int bias = STEP;
#else
static const int bias = 2 * STEP;
#endif
int words(int n, const unsigned char *in, int *out) {
  static const int signs[2] = {1, -1};
  int count = 0;
  for (int i = 0; i < n; i++) {
    assert(++count > 0);
    out[i] = WORD(in + 2 * i) * signs[i % 2] + bias;
#ifdef TWICE
    out[i] *= 2;
#endif
  }
  return count;
}
int main(void) {
  unsigned char bytes[4] = {1, 0, 2, 0};
  int out[2], count = words(2, bytes, out);
  printf("%d %d %d\\n", out[0], out[1], count);
}
"""


@pytest.mark.sample(4)
@pytest.mark.parametrize(
    ("emitted", "compiled", "fallbacks"),
    [
        ("", "-DQUIET", 0),
        ("-DSTEP=1+2 -DTWICE", "-DSTEP=1+2 -DTWICE", 0),
        *(("", flag, 1) for flag in ("-DSWAP", "-DSTEP=3", "-DTWICE", "-DNDEBUG", "-ffast-math")),
        ("-DSTEP=3", "-DSTEP=4", 1),
        ("-DSTEP=3", "", 1),
    ],
)
def test_a_compiler_that_takes_other_branches_gets_the_original_text(
    compare, emitted, compiled, fallbacks
):
    assert compare(BRANCHES, *compiled.split(), emit=emitted.split()) == fallbacks


@pytest.mark.parametrize(("flag", "fallbacks"), [("-DDUMP", 1), ("-DLOG", 1), ("-DTIME", 0)])
def test_code_that_was_passed_over_may_read_what_the_region_leaves(compare, flag, fallbacks):
    text = """\
#include <stdio.h>
#ifdef LOG
#define log(x) printf("%d", x)
#else
#define log(x)
#endif
int main(void) {
  int a[9], halves[9], last = 0;
#pragma scop
  for (int i = 0; i < 9; i++) { last = halves[i] = i / 2; a[i] = halves[i] + last; }
#pragma endscop
#ifdef DUMP
  printf("%d", halves[7]);
#endif
#ifdef TIME
  puts("done");
#endif
  log(last);
  printf("%d", a[8]);
}
"""
    assert compare(text, flag) == fallbacks


def test_a_file_of_cpp_stays_one(compare):
    text = """\
#include <cmath>
#include <cstdio>
static void f(int n, const float *a, double *b, bool *seen) {
  for (int i = 0; i < n; i++)
    b[i] = (seen[i] = a[i] > 2) ? std::sqrt(a[i]) + std::abs(3 - a[i]) : 0;
}
int main() {
  float a[37];
  double b[37] = {};
  bool seen[37];
  for (auto &x : a) x = (&x - a) % 5;
  f(37, a, b, seen);
  for (auto x : b) printf("%a ", x);
}
"""
    assert compare(text, "-fno-exceptions", suffix=".cpp") == 0


def test_a_pointer_to_a_scalar_of_the_region_gets_the_original_text(compare):
    text = """\
#include <stdio.h>
double total;
void f(int n, double *sum, double *y) {
  for (int i = 0; i < n; i++) { *sum += i; y[i] = total; }
}
int main(void) {
  double y[9], other = 0;
  f(9, &other, y);
  f(9, &total, y);
  printf("%g %g", y[8], other);
}
"""
    assert compare(text) == 1


def test_a_loop_that_the_callers_threads_share_gets_the_original_text(compare):
    text = """\
#include <stdio.h>
void f(int n, int *a) {
#ifdef _OPENMP
#pragma omp for
#endif
  for (int i = 0; i < n; i++) a[i] += i;
}
int main(void) {
  int a[9] = {0};
  f(9, a);
#pragma omp parallel num_threads(3)
  f(9, a);
  printf("%d %d", a[1], a[8]);
}
"""
    assert compare(text, "-fopenmp") == 3


def test_a_flat_array_may_end_within_its_last_row(compare):
    text = """\
#include <stdio.h>
#include <stdlib.h>
void f(int n, int m, int pitch, const int *a, const int *more, int *y) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      y[i * m + j] = a[i * pitch + j] + (more[i] ? a[i * pitch + j + m] : 0);
}
int main(void) {
  int *a = calloc(40 + 20, sizeof *a), y[40], more[2] = {1, 0};
  a[23] = 5;
  f(2, 20, 40, a, more, y);
  printf("%d", y[3]);
  free(a);
}
"""
    assert compare(text) == 1
