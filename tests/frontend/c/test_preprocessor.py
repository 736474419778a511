"""The preprocessor against `gcc -E`."""

import random
import re
import subprocess
import tracemalloc

import pytest

import polyopt
from polyopt.frontend.c import predefined, system_macros
from polyopt.frontend.c.preprocess import preprocess
from polyopt.frontend.c.request import Inputs, Request
from polyopt.frontend.c.tokens import File, lines
from tests.codegen.c.c_harness import find
from tests.frontend.c import system_headers
from tests.frontend.c.inspection import floats, ints


def ours(path):
    tokens = preprocess(Request.of(path, None, None, ()), Inputs()).tokens
    return [each.text for each in tokens]


def theirs(path, *flags):
    command = [find("g++" if path.suffix == ".cpp" else "gcc"), "-E", "-P", "-w", *flags, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def assert_same(path):
    """From the word START on, as the headers before it are only stood in for."""
    expected = [each.text for line in lines(File("", theirs(path))) for each in line]
    found = ours(path)
    assert found[found.index("START") :] == expected[expected.index("START") :]


def choices(conditions):
    branches = (f"#if {c}\nyes_{at}\n#else\nno_{at}\n#endif" for at, c in enumerate(conditions))
    return "\n".join(["START", *branches, ""])


ATOMS = """0 1 2 3 7 63 64 65 010 0x1F 0b101 1u 0U 5ul 7LL 2147483648 4294967295 0xffffffff
    9223372036854775807 0x8000000000000000 18446744073709551615u 'a' '\\n' '\\377' 'ab' MINUS
    unknown defined(MINUS) defined(unknown) __SIZEOF_LONG__ __SIZE_MAX__ __INT_MAX__"""
SIGNS = "+ - * / % << >> < <= > >= == != & | ^ && ||"


def expression(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(ATOMS.split())
    a, b, c = (expression(rng, depth - 1) for _ in range(3))
    sign = rng.choice(SIGNS.split())
    binary = f"{a} {sign} (({b}) | 1)" if sign in "/%" else f"{a} {sign} {b}"
    forms = [f"{rng.choice('--~!+')} ({a})", f"({a} ? {b} : {c})", f"({binary})", binary, binary]
    return rng.choice(forms)


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_random_conditions(write, seed):
    rng = random.Random(seed)
    values = [expression(rng, rng.randint(1, 3)) for _ in range(300)]
    probes = ("{}", "({}) < 0", "({}) * 0 - 1 < 0", "({}) % 251 & 8", "({}) >> 33 & 1", "({}) & 1")
    assert_same(write("#define MINUS -7\n" + choices(p.format(v) for v in values for p in probes)))


def test_conditions_of_the_platform(write):
    headers = ("stdint", "limits", "float", "stdlib", "stdbool", "unistd")
    conditions = """-7 / 2 == -3; -7 % 2 == -1; -1 < 0u; __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        ; UINTPTR_MAX == 0xffffffffffffffff; BYTE_ORDER == LITTLE_ENDIAN
        ; __BYTE_ORDER == __BIG_ENDIAN
        ; __WORDSIZE == 64; ULONG_MAX > UINT_MAX; INT_FAST16_MAX > 32767; LLONG_MIN < 0; true
        ; FLT_EVAL_METHOD == 0; DBL_DIG == 15; FLT_MIN_10_EXP == -37; DBL_MIN_EXP == -1021
        ; __GNUC__ >= 4; __GNUC_PREREQ(4, 8); __GLIBC__ == 2; _POSIX_VERSION >= 200112L; _WIN32
        ; _MSC_VER > 1900; __clang_major__; _OPENMP >= 201307; __cplusplus; __AVX2__
        ; defined __mine__ && __mine__ > 1; __has_include(<stdio.h>); __has_include("absent.h")
        ; 0 && 1 / 0; 1 ? 2 : 1 % 0
        ; __has_attribute(noinline); __has_builtin(__builtin_expect); defined(__has_include)"""
    included = "".join(f"#include <{name}.h>\n" for name in headers)
    assert_same(write(included + choices(each.strip() for each in conditions.split(";"))))


@pytest.mark.parametrize("name", ["k.c", "k.cpp"])
def test_each_macro_of_gcc_is_defined_or_else_an_error(write, name):
    defined = dict(re.findall(r"#define (\w+)(.*)", theirs(write("", name), "-dM")))
    if not defined["__VERSION__"].startswith(' "12.') or "__x86_64__" not in defined:
        pytest.skip("the macros are those of gcc 12, which this test knows on x86-64")
    known = predefined.macros(is_cpp=name != "k.c")
    tests = [
        f"{macro} == {value}"
        if re.fullmatch(r" \(?-?\d[\dxa-f]*[UL]*\)?", value)
        else f"defined {macro}"
        for macro, value in defined.items()
        if macro in known or not predefined.UNSURE.fullmatch(macro)
        if macro not in ("__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
    ]
    assert len(tests) > 150
    found = ours(write(choices(tests), name))[1:]
    assert [test for test, word in zip(tests, found, strict=True) if word[0] == "n"] == []


@pytest.fixture
def glibc():
    if not re.search(
        r"__GLIBC_MINOR__ 36\n", system_headers.definitions("#include <stdio.h>", "-xc")
    ):
        pytest.skip("the headers are those of glibc 2.36")
    if "__x86_64__" not in system_headers.defined("", "-xc"):
        pytest.skip("the table of their macros was made on x86-64")


@pytest.mark.slow
def test_the_table_of_system_macros_is_gccs(glibc):
    assert system_macros.TABLE.read_text() == "".join(system_headers.table())


@pytest.mark.sample(4)
@pytest.mark.parametrize(
    ("name", "start"), [("k.c", ""), ("k.c", "#define _GNU_SOURCE\n"), ("k.cpp", "")]
)
@pytest.mark.parametrize(
    "headers", ["stdio math", "limits float", "unistd errno", "stdlib time signal sys/mman"]
)
def test_which_macros_the_system_headers_define(write, glibc, name, start, headers):
    everything = "".join(f"#include <{each}>\n" for each in system_headers.HEADERS[:40])
    names = system_headers.defined(everything, "-xc", "-D_GNU_SOURCE")
    names = sorted(each for each in names if each[0] != "_" and not each.islower())
    names += ["isnan", "stdin", "errno", "_STDIO_H", "__GLIBC__", "EPSILON"]
    included = "".join(f"#include <{each}.h>\n" for each in headers.split())
    assert_same(write(start + included + choices(f"defined {each}" for each in names), name))


def test_the_values_in_the_stand_ins(write, glibc):
    headers = "stdio stdlib stdint limits float math errno time unistd"
    included = "".join(f"#include <{each}.h>\n" for each in headers.split())
    names = """BUFSIZ EOF SEEK_END FILENAME_MAX FOPEN_MAX L_tmpnam TMP_MAX PATH_MAX NAME_MAX
        PIPE_BUF HOST_NAME_MAX MB_LEN_MAX LDBL_MANT_DIG LDBL_DIG LDBL_MIN_EXP LDBL_MAX_10_EXP
        LDBL_MIN_10_EXP DECIMAL_DIG FLT_DECIMAL_DIG DBL_HAS_SUBNORM FP_ZERO FP_NORMAL EDOM ERANGE
        EILSEQ CLOCK_MONOTONIC TIME_UTC SIG_ATOMIC_MIN math_errhandling __ATOMIC_SEQ_CST LINE_MAX"""
    bits = (f"({name}) >> {at} & 1" for name in names.split() for at in range(33))
    assert_same(write(included + choices(bits)))


@pytest.mark.parametrize(
    ("start", "condition"),
    [
        ("#define _POSIX_C_SOURCE 200809L\n#include <math.h>", "defined M_PI"),
        ("#define _XOPEN_SOURCE 700\n#include <math.h>", "defined M_PI"),
        ("#include <stdio.h>", "_POSIX_C_SOURCE >= 199309L"),
        ("#include <unistd.h>", "BIG_ENDIAN"),
        ("#include <unistd.h>\n#include <endian.h>", "BIG_ENDIAN"),
        ("#include <math.h>\n#undef isnan\n#include <tgmath.h>", "defined isnan || isnan"),
        ("#undef isnan\n#include <math.h>", "defined isnan"),
    ],
)
def test_the_order_of_headers_and_macros(write, glibc, start, condition):
    assert_same(write(f"{start}\n{choices([condition])}"))


@pytest.mark.parametrize(
    ("start", "condition"),
    [
        ("\n#include <signal.h>", "SIGKILL == 9"),
        ("\n#include <mpi.h>", "defined MPI_VERSION"),
        ("#define _XOPEN_SOURCE 500\n#include <sys/mman.h>", "defined MAP_ANONYMOUS"),
    ],
)
def test_a_system_macro_that_is_not_known_is_an_error(write, start, condition):
    with pytest.raises(polyopt.SpecError, match=r"k.c:3.*belongs to the compiler or its library"):
        ours(write(f"{start}\n#if {condition}\n#endif\n"))


@pytest.mark.parametrize("start", ["", "#define _GNU_SOURCE", "#define _POSIX_C_SOURCE 200809L"])
def test_a_fallback_is_used_only_where_gcc_uses_it(agree, glibc, start):
    fallbacks = {"BUFSIZ": 1, "M_PI": 3.14, "M_PIf": "3.1f", "isnan(x)": 7, "__always_inline": ""}
    text = f"{start}\n#include <stdio.h>\n#include <math.h>\n"
    for name, value in fallbacks.items():
        text += f"#ifndef {name.removesuffix('(x)')}\n#define {name} {value}\n#endif\n"
    text += """static __always_inline double g(double x) { return x * M_PI + M_PIf + isnan(x); }
        void f(int n, double *a) { for (int i = 0; i < n; i++) a[i] = g(a[i]) + BUFSIZ; }"""
    agree(text, (3, floats(3)))


def test_line_directives(write):
    write("__LINE__\n#line 500\n__LINE__", "h.h")
    text = """START
        #line 100
        __LINE__
        #include "h.h"
        __LINE__
        #define AT 010
        #line AT "other.c"
        #if __LINE__ == 10
        __LINE__
        #endif
        # 7 "made.y"
        __LINE__"""
    assert_same(write(text))
    with pytest.raises(polyopt.SpecError, match="#line needs a number"):
        ours(write("#line here"))


@pytest.mark.parametrize(
    "text",
    [
        "#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)",
        "#define A(x) B\n#define B(x) A\n#define I(x) x\nI(A(1)(2))(3) A(1)(2)(3)(4)",
        "#define N(x) x\n#define C(a, b) a ## b\n#define S C(S,) N(S)\nS",
        "#define L(a, ...) g(a, ## __VA_ARGS__)\nL(1) L(1,) L(1, 2)",
        "#define L(...) g(0, ## __VA_ARGS__)\nL() L(1)",
        "#define O(a, ...) #__VA_OPT__(a b) x ## __VA_OPT__(a) ## y\nO(1) O(1, 2)",
        "#if __has_include(<mach/mach_time.h>) == __has_include(<sys/time.h>)\n1\n#endif",
    ],
)
def test_corners_of_expansion(write, text):
    assert_same(write(f"START\n{text}\n"))


MACROS = r"""
    START
    #define twice(a) twice(2 * (a))
    #define self self + other
    #define other self
    #define call(g) g(1)
    #define open twice(
    #define none()
    #define text(...) #__VA_ARGS__
    #define expanded(...) text(__VA_ARGS__)
    #define join(a, b) a ## b
    #define three(a, b, c) [a ## b ## c]
    #define log(format, ...) print(format, ## __VA_ARGS__)
    #define named(first, rest...) first(rest)
    #define optional(a, ...) g(a __VA_OPT__(, (__VA_ARGS__)))
    #define EMPTY
    #define f 3
    twice(twice(self)) call(twice) twice EMPTY (1) open 4) none() none; 1.0f 1e+f
    text( a  +  "b\n"   '\'' ) expanded(self,f) text() expanded(a EMPTY b)
    join(tw, ice)(5) join(1, f) join(, f) join(f,) join(<, <=) three(,,) three(1,,3) three(,2,)
    log("a") log("a", f, 2) named(g) named(g, 1, (2, 3))
    optional(1) optional(1, EMPTY) optional(1, 2)
    twice(
    #ifdef f
      1
    #else
      it's 2
    #endif
    ) __LINE__ __COUNTER__ __COUNTER__
    #pragma push_macro("f")
    #undef f
    f
    #pragma pop_macro("f")
    f
    #define HEADER "h.h"
    #include HEADER
    #include HEADER
    #if 0
    #if garbage (
    #error no
    #endif
    #elifdef f
    taken
    #elif 1 / 0
    #endif
    #
"""


def test_macros(write):
    write("#pragma once\nin_header", "h.h")
    assert_same(write(MACROS))


def test_the_branches_are_those_of_gcc(agree):
    text = """
        #include <stdint.h>
        #if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        #define WORD(p) ((p)[0] << 8 | (p)[1])
        #elif UINTPTR_MAX > 0xffffffff && -7 % 2 == -1
        #define WORD(p) ((p)[1] << 8 | (p)[0])
        #endif
        void f(int n, const int *in, int *out) {
          for (int i = 0; i < n; i++) out[i] = WORD(in + 2 * i);
        }"""
    agree(text, (3, ints(6) % 99, ints(3)))


def test_a_long_line_takes_memory_in_proportion(load):
    def peak(count):
        values = ",".join(f"V({at % 1000})" for at in range(count))
        tracemalloc.start()
        kernel = load(
            f"#define V(x) x\nconst int T[] = {{{values}}}; int f(int i) {{ return T[i]; }}"
        )
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert kernel.py_func(count - 1) == (count - 1) % 1000
        return most

    peak(1)
    assert peak(2000) < 5 * peak(500)


def test_an_error_shows_only_its_part_of_a_long_line(load):
    with pytest.raises(polyopt.SpecError) as caught:
        load(f"int f(void) {{{' ' * 9000}return missing;{' ' * 9000}}}")
    assert str(caught.value).splitlines()[1:3] == ["    return missing;", "           ^^^^^^^"]


@pytest.mark.slow
def test_a_table_is_not_counted_as_operations(load):
    values = ",".join(str(at % 7 - 3) for at in range(65536))
    kernel = load(f"static const int T[] = {{{values}}}; int f(int i) {{ return T[i]; }}")
    assert kernel(65535) == 65535 % 7 - 3
