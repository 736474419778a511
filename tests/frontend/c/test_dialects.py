"""Files as people have them, in GNU C, old C and C++, against gcc."""

import numpy as np
import pytest

import polyopt
from tests.frontend.c.inspection import floats, ints, loops_of

IMAGE = r"""
/* image.c -- greyscale conversion and gamma, (c) 2019 */
#include <stdint.h>
#include <stddef.h>
#include <math.h>
#include <assert.h>
#if defined(__GNUC__) && __GNUC__ >= 3
#  define LIKELY(x) __builtin_expect(!!(x), 1)
#  define RESTRICT __restrict__
#  define INLINE static inline __attribute__((always_inline))
#else
#  define LIKELY(x) (x)
#  define RESTRICT
#  define INLINE static
#endif
INLINE uint8_t clamp8(long v) { return v < 0 ? 0 : v > 255 ? 255 : (uint8_t)v; }
void f(size_t n, size_t m, const uint8_t *RESTRICT rgb, uint8_t *RESTRICT grey)
{
    assert(rgb != NULL && grey && "buffers");
    assert(n > 0);
    for (size_t y = 0; y < n; ++y)
        for (size_t x = 0; x < m; ++x) {
            const uint8_t *px = &rgb[3 * (y * m + x)];
            float v = 0.299f * px[0] + 0.587f * px[1] + 0.114f * px[2];
            if (LIKELY(v > 0)) grey[y * m + x] = clamp8(lroundf(25.f * v));
        }
}
"""
ALIGNMENT = r"""
#include <stdint.h>
#include <string.h>
enum base { A, C, G, T, NBASES };
static const signed char code[256] = { ['A'] = A, ['C'] = C, ['G'] = G, ['T'] = T, [3] = 1, 2 };
static const int score[NBASES][NBASES] = { [A] = {2, -1, -1, -1}, [C][C] = 2, -1, [T] = {[T] = 5} };
#define MAX(a, b) ({ __typeof__(a) _a = (a); __typeof__(b) _b = (b); _a > _b ? _a : _b; })
void f(int n, int m, const unsigned char *s, const unsigned char *t, int H[n + 1][m + 1]) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++)
      H[i][j] = MAX(H[i-1][j-1] + score[code[s[i-1]]][code[t[j-1]]], H[i-1][j] - 2);
}
"""
HASH = r"""
#include <stdint.h>
#include <stdbool.h>
#include <stddef.h>
#define ROTL(x, r) (((x) << (r)) | ((x) >> (32 - (r))))
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
static const uint32_t K[] = {0xcc9e2d51u, 0x1b873593, UINT32_C(0xe6546b64)};
void f(unsigned n, const uint32_t *in, uint32_t *out) {
  for (unsigned i = 1; i < n; i++) {
    uint32_t h = in[i + (unsigned)-1] ^ in[i + ~0u];
    h += in[i];
    for (size_t k = 0; k < ARRAY_SIZE(K); k++) { h *= K[k]; h = ROTL(h, 15); }
    bool odd = h & 4;
    out[i] = odd ? ~h : -h >> 3;
  }
}
"""
SORT = r"""
#include <tgmath.h>
static void swap(float *a, float *b) { float t = *a; *a = *b; *b = t; }
static void minmax(double x, double *lo, double *hi) { if (x < *lo) *lo = x; if (x > *hi) *hi = x; }
void f(int n, float *a, double *o) {
  for (int i = 0; i < n - 1; i++)
    for (int j = 0; j < n - 1 - i; j++)
      if (a[j] > a[j + 1]) swap(&a[j], a + j + 1);
  for (int i = 0; i < n; i++) minmax(sqrt(a[i]) * 3, o, o + 1);
  o[2] = llrint(a[0] * 2.5) + lrintf(2.5f) + lround(-2.5) + fabs(a[1] - 1);
}
"""
CPP = r"""
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>
#include <algorithm>
using namespace std;
namespace { constexpr int R = 1; using real = float; }
template <typename T> struct Timer {
  T t; void start() const noexcept { auto x = [&] { return 1'000; }; (void)x; } };
class Foo { public: Foo() : a{1} {} int a; };
extern "C" void f(std::size_t n, const float *a, double *b) {
#pragma scop
  for (std::size_t i = R; i + R < n; ++i) {
    real d = a[i + 1] - a[i - 1];
    bool big = abs(d) > 0.25f and not (i == 3);
    b[i] = big ? sqrt(a[i]) + std::abs(d)
               : std::max(static_cast<double>(d), double(i) / 7) + pow(a[i], 2);
  }
#pragma endscop
}
"""
OLD = """
    static double square(x) double x; { return x * x; }
    int now(void) { struct tick { int n; } t = {0}; return t.n; }
    f(n, m, a, b)
    register int n;
    double a[], *b;
    { int i, j; for (i = 0; i < n; i++) for (j = 0; j < m; j++) b[i] += square(a[j] - i); }
"""
LETTERS = np.frombuffer(b"ACGT\3\4TGCA", np.uint8)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (
            IMAGE,
            (np.uint64(3), np.uint64(5), ints(45, low=0, dtype=np.uint8), ints(15, dtype=np.uint8)),
        ),
        (ALIGNMENT, (10, 10, LETTERS, LETTERS[::-1].copy(), ints(11, 11))),
        (HASH, (9, ints(9, dtype=np.uint32), ints(9, dtype=np.uint32))),
        (SORT, (9, floats(9, dtype=np.float32), floats(3))),
        (OLD, (4, 3, floats(3), floats(4))),
    ],
    ids=["image", "alignment", "hash", "sort", "old"],
)
def test_ordinary_c(agree, text, arguments):
    agree(text, arguments)


def test_a_region_of_cpp(write, gcc):
    path, a = write(CPP, "k.cpp"), floats(19, dtype=np.float32)
    expected, found = np.zeros((2, 19))
    gcc(path, "f", "-lstdc++")(np.uint64(19), a, expected)
    polyopt.load(path)(19, a, found)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "head", ["#include <cmath>", "#include <math.h>", "#include <cmath>\nusing std::sqrt;"]
)
def test_the_headers_decide_which_overload_is_called(agree, head):
    text = f"""{head}
        extern "C" void f(float *a, double *b) {{
          for (auto i = 0; i < 4; i++) b[i] = sqrt(a[i]) + abs(a[i] - 3);
        }}"""
    agree(text, (floats(4, dtype=np.float32), floats(4)), name="k.cpp")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("void f(std::vector<int> a) { a[0] = 1; }", "`std::vector` is not supported"),
        ("template <class T> void f(T *a) { a[0] = 1; }", "`template` is not supported"),
        ("void f(int &a) { a = 1; }", "syntax error"),
        ("void f(int *a) { a[0] = 1; } void f(long *a) { a[0] = 2; }", "`f` is defined twice"),
        (
            "using namespace std; int max(int a, int b) { return a; }"
            "double f(double x) { return max(x, x); }",
            "may call `std::max`",
        ),
    ],
)
def test_cpp_that_is_not_c_is_refused(write, text, message):
    with pytest.raises(polyopt.SpecError, match=message):
        polyopt.load(write(text, "k.cpp"), "f")


def test_a_reference_may_change_a_variable_before_a_region(write):
    text = """int main() { int n = 3, a[9]; std::cin >> n;
        _Pragma("scop") for (int i = 0; i < n; i++) a[i] = i; _Pragma("endscop") }"""
    with pytest.raises(TypeError, match="'n'"):
        polyopt.load(write(text, "k.cpp"))(a=ints(9))


def test_the_error_is_about_the_function_with_the_loop(load):
    with pytest.raises(polyopt.SpecError, match="`goto` is not supported"):
        load("int one(void) { return 1; } void f(int n) { while (n) goto end; end:; }")


def test_rounding_and_classes(agree):
    text = """#include <math.h>
        void f(int n, double *a, long (*out)[8]) {
          for (int i = 0; i < n; i++) {
            double x = isfinite(a[i]) ? a[i] : 0;
            out[i][0] = lround(x), out[i][1] = llroundf(x), out[i][2] = lrint(x);
            out[i][3] = llrintf(x), out[i][4] = !!signbit(a[i]), out[i][5] = isnormal(a[i]);
            out[i][6] = isgreater(a[i], 1), out[i][7] = islessequal(a[i], 0.5);
            a[i] = fdim(a[i], 1) + __builtin_fabs(x);
          }
        }"""
    edges = [0.5, -0.5, 2.5, -3.5, 0.49999999999999994, 2.0**52 + 1, -0.0, 1e-310, np.inf, np.nan]
    agree(text, (10, np.array(edges), np.zeros((10, 8), np.int64)))


def test_a_subscript_that_is_meant_to_wrap(agree):
    text = """void f(int n, unsigned k, int *a, int *b) {
          for (int i = 1; i < n; i++) b[i] = a[i + (unsigned)-1] + a[i + -k] + a[k + ~0u];
        }"""
    assert loops_of(agree(text, (9, 1, ints(9), ints(9)))) == ["1, n, 1"]


@pytest.mark.parametrize(
    "statement",
    [
        "a = __builtin_assume_aligned(a, 8);",
        "a = (double *)__builtin_assume_aligned(a, 8);",
        "a = (__typeof__(a))__builtin_assume_aligned(a, 8);",
        "const double *b = __builtin_assume_aligned(a, 8); s = b[1];",
        "if (n < 0) __builtin_unreachable();",
        "n > 0 ? (void)(s = 2) : __builtin_trap();",
        "int m = 2; (void)(&n == &m); (void)(m++ + 1); s = m;",
        '__asm__ __volatile__("" ::: "memory");',
        "s = __builtin_constant_p(n) + 2 * __builtin_constant_p(3 + 4);",
        "if (__builtin_expect_with_probability(n > 2, 1, 0.9)) s = 3;",
        "s = -__builtin_inf();",
        "s = __builtin_huge_valf();",
        's = __builtin_nan("");',
    ],
)
def test_what_the_branches_for_gcc_use(agree, statement):
    text = f"""void f(int n, double *a) {{
        double s = 1; {statement}
        for (int i = 0; i < n; i++) a[i] += s; }}"""
    agree(text, (4, floats(4)))


@pytest.mark.parametrize(
    ("name", "start"), [("k.c", "#include <iso646.h>"), ("k.cpp", 'extern "C"')]
)
def test_operators_as_words(agree, name, start):
    text = f"""{start}
        #if defined(__GNUC__) and not defined(OTHER) and (6 bitand 3) not_eq 0
        void f(int n, int *a) {{ for (int i = 0; i < n; i++) a[i] xor_eq compl i bitor 8; }}
        #endif"""
    agree(text, (4, ints(4)), name=name)


def test_the_system_folder_may_be_among_the_include_folders(load):
    text = "#include <math.h>\n#include <stdio.h>\ndouble f(double x) { return sqrt(x); }"
    assert load(text, include_dirs=["/usr/include"]).py_func(9.0) == 3
