"""`while`, `do`, `break`, `continue`, `return` and any `for` do what gcc makes them do."""

import ctypes
import itertools
import random

import numpy as np
import pytest

import polyopt
from polyopt.nest import walk
from tests.codegen.c import c_harness
from tests.frontend.c.inspection import floats, ints, loops_of, source_of

BODIES = [
    "while (n > 1) { n = n % 2 ? 3 * n + 1 : n / 2; k++; }",
    "do k += a[i++]; while (i < n);",
    "do { if (a[0] > 0) break; k = 5; if (n > 3) continue; k = 7; } while (0);",
    "for (;;) { if (i >= n || a[i] == 3) break; i++; }",
    "for (i = 0; i < n; i++) if (a[i] == 3) break;",
    "for (i = n; i-- > 0;) if (a[i] == 3) break;",
    "for (i = a[0] & 3; i < n; i += 2) { if (a[i] < 0) continue; if (a[i] > 6) break; k++; }",
    "for (i = 0; i < n; i++) for (k = 0; k < i; k++) if (a[i] == a[k]) return 100 * i + k;",
    "for (i = 1; i < n; i *= 2) k += a[i];",
    "for (i = 0; i < n; i += 1 + n / 4) k += a[i];",
    "for (i = 0; i < n && a[i] != 3; i++);",
    "for (i = 0; i < n || i < 3; i++) k += i;",
    "for (i = 0; i < n--; i++) k++;",
    "for (i = 0; i < n; i++) { if (a[i] > 0) i++; k += i; }",
    "for (i = 0; i < n; i++) { if (a[i] > 0) n--; if (a[i] == 3) continue; k += i; }",
    "for (i = 0; i < a[1]; i++, k += i) a[1] -= 2;",
    "for (i = n; i-- > k;) k += a[i] > 0;",
    "for (double x = 0; x < n; x += 0.75) k++;",
    "for (i = 0; i < n * 0.4; i++) k++;",
    "while (n--) k += a[n];",
    "while ((k = a[i++]) != 3 && i < n);",
    "while (i < n) { int step = 1 + (a[i] & 1); i += step; }",
    "while (i < n) { if (a[i] < 0) { i += 2; continue; } k += a[i]; i++; }",
    "for (i = 1; i < n; i++) { int x = a[i]; for (k = i; k && a[k - 1] > x; k--) a[k] = a[k - 1];"
    " a[k] = x; }",
    "for (i = 0; i < n; i++) k += find(a, n, i - 4) * gcd(i, 12);",
    "while (find(a, n, k) >= 0 && k < 5) k++;",
]
HELPERS = """
    static int find(const int *a, int n, int x) {
      for (int i = 0; i < n; i++) if (a[i] == x) return i;
      return -1;
    }
    static int gcd(int a, int b) { for (;;) { if (!b) return a; int t = a % b; a = b; b = t; } }
"""


@pytest.mark.sample(8)
@pytest.mark.parametrize("body", BODIES)
def test_loops(agree, body):
    text = (
        f"{HELPERS} long f(int n, int *a) {{ int i = 0, k = 0; {body} return 1000 * k + i + n; }}"
    )
    agree(text, *((n, ints(40 + n)) for n in (0, 1, 2, 7, 27)), returns=ctypes.c_long)


class Writer:
    """Each step stirs a hash, which so records the way that was taken."""

    def __init__(self, seed):
        self.rng, self.serials = random.Random(seed), itertools.count()

    def program(self):
        start = "int i0 = 0, i1 = 0, i2 = 0, i3 = 0, c = 2;"
        helper = f"static int g(int n, int h) {{ {start} {self.block(2, 0, False)} return h + c; }}"
        body = f"{start} int h = a[r] + 9; {self.block(3, 0, True)} return h + i0 + i1 + i2 + c;"
        loop = "for (int r = 0; r < 12; r++) a[r] = row(n, a, r);"
        row = f"int row(int n, int *a, int r) {{ {body} }}"
        return f"{helper}\n{row}\nvoid f(int n, int *a) {{ {loop} }}"

    def test(self, loops):
        counter = f"i{self.rng.randrange(max(loops, 1))}"
        return self.rng.choice(
            ["h % 3 == 0", "h & 1", f"{counter} == 1", f"{counter} + c > n", "n > 2"]
        )

    def block(self, depth, loops, calls):
        parts = [self.statement(depth, loops, calls) for _ in range(self.rng.randint(1, 3))]
        return f"{{ h = (h * 31 + c + {next(self.serials)}) % 10007;\n{' '.join(parts)} }}\n"

    def statement(self, depth, loops, calls):
        rng, i = self.rng, f"i{loops}"
        kind = rng.randrange(8 if depth else 3)
        if kind == 0:
            others = ["h = (h + g(n, h) % 50) % 10007;"] * calls
            return rng.choice(
                [f"c = {rng.randrange(4)};", f"h += i{rng.randrange(3)} + 1;", *others]
            )
        if kind < 3:
            jump = rng.choice([f"return h + {i};", *["break;", "continue;"] * 2 * bool(loops)])
            return f"if ({self.test(loops)}) {{ {rng.choice(['', 'c = 1;'])} {jump} }}"
        if kind < 5:
            sides = [self.block(depth - 1, loops, calls) for _ in range(rng.randint(1, 2))]
            return f"if ({self.test(loops)}) {' else '.join(sides)}"
        body = self.block(depth - 1, loops + 1, calls)
        forms = [
            f"for ({i} = 0; {i} < n; {i}++) {body}",
            f"for ({i} = h % 3; {i} < 4; {i} += 2) {body}",
            f"for ({i} = 0; {i} < c + 1; {i}++) {body}",
            f"for ({i} = 1; {i} < n + 3; {i} *= 2) {body}",
            f"{i} = 0; while ({i}++ < 3) {body}",
            f"{i} = 0; do {body} while (++{i} < n);",
            f"do {body} while (0);",
        ]
        return rng.choice(forms)


@pytest.mark.sample(6)
@pytest.mark.parametrize("seed", range(150))
def test_random_jumps(agree, seed):
    agree(Writer(seed).program(), *((n, ints(12)) for n in (0, 2, 5)))


def test_a_counted_while_is_the_for(agree):
    text = """void f(int n, double *c, double *a) {
      int i = 0, j;
      while (i < n) { j = n; while (j--) c[i * n + j] += a[j * n + i]; i++; }
    }"""
    assert loops_of(agree(text, (5, floats(25), floats(25) * 2))) == ["0, n, 1", "n - 1, -1, -1"]


def test_guards_make_code_of_linear_size(agree):
    def size(count):
        guards = (
            f"if (a[i] > {k % 7}) {{ if (a[i + 1] == {k}) continue; s++; }}" for k in range(count)
        )
        loop = f"for (int i = 0; i < n; i++) {{ {''.join(guards)} }}"
        text = f"int f(int n, int *a) {{ int s = 0; {loop} return s; }}"
        kernel = agree(text, (30, ints(31)), returns=ctypes.c_int)
        return len(list(walk.nodes(source_of(kernel).nest.body)))

    assert size(40) <= 2.2 * size(20)


def test_a_long_chain_of_returns(agree):
    chain = "".join(f"if (x == {k}) return {k * k};" for k in range(150))
    agree(f"int f(int x) {{ {chain} return -1; }}", (3,), (140,), (200,), returns=ctypes.c_int)


def test_an_assertion_past_a_break_is_not_made(load):
    kernel = load("""#include <assert.h>
        int f(int n, int *a) {
          int i;
          for (i = 0; i < n; i++) { if (!a[i]) break; assert(i < 2); }
          return i;
        }""")
    assert kernel(9, np.array([1, 1, 0], np.int32)) == 2
    with pytest.raises(AssertionError, match="this assertion does not hold"):
        kernel(9, np.array([1, 1, 1], np.int32))
    with pytest.raises(IndexError):
        kernel(9, np.array([1], np.int32))


def test_a_region_cannot_be_left(load):
    text = (
        "int main() { int a[3];\nfor (;;) {\n#pragma scop\nif (a[0]) break;\n#pragma endscop\n} }"
    )
    with pytest.raises(polyopt.SpecError, match="a region cannot be left early"):
        load(text)


def test_a_search_for_each_element_gets_threads_here_and_in_emitted_c(agree, tmp_path):
    text = """void f(int n, int *a) {
      for (int i = 0; i < n; i++) {
        int low = 0, high = 50000;
        while (high - low > 1) {
          int mid = (low + high) / 2;
          if (mid > a[i] / mid) high = mid; else low = mid;
        }
        a[i] = low;
      }
    }"""
    values = ints(50_000, low=0, high=1 << 30)
    kernel = agree(text, (len(values), values))
    assert "# threads" in str(kernel.explain(len(values), values))
    emitted = kernel.emit("c")
    assert "#pragma omp parallel for" in emitted
    roots = np.sqrt(values).astype(np.int32)
    c_harness.library(emitted, tmp_path).f(len(values), c_harness.foreign(values))
    np.testing.assert_array_equal(values, roots)
