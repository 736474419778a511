"""Stand-ins for the system headers, as on 64-bit Linux: the types and constants that loops use."""

from __future__ import annotations

import math
import re
import sys

from polyopt.frontend.c.predefined import TWINS


def _defines(**macros: object) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def _built_in(*names: str) -> str:
    """The standard's macros that are the compiler's under a plainer name."""
    return _defines(**{name: f"__{name}__" for name in names})


def _least(*names: str) -> str:
    return _defines(**{f"{name}_MIN": f"(-{name}_MAX - 1)" for name in names})


def _integers() -> str:
    names = [*TWINS, *(f"U{name}" for name in TWINS)]
    exact = (name for name in names if re.fullmatch(r"U?INT(\d+|MAX)", name))
    return (
        "".join(f"typedef __{name}_TYPE__ {name.lower()}_t;\n" for name in names)
        + _built_in(*(f"{name}_MAX" for name in (*names, "SIZE", "PTRDIFF", "WCHAR", "WINT")))
        + _least(*TWINS, "PTRDIFF", "WCHAR")
        + _defines(**{f"{name}_C(value)": f"__{name}_C(value)" for name in exact})
    )


def _in_cpp(text: str, otherwise: str = "") -> str:
    return f"#ifdef __cplusplus\n{text}\n#else\n{otherwise}\n#endif\n"


_FEATURES = "#include <features.h>\n"
_STDDEF = "#include <stddef.h>\n"
_STDINT = "#include <stdint.h>\n"
_TYPES = "#include <sys/types.h>\n"
_GLIBC = _defines(__GLIBC__=2, __GLIBC_MINOR__=36, __GNU_LIBRARY__=6) + (
    "#define __GLIBC_PREREQ(major, minor) (((major) << 16) + (minor) <= (2 << 16) + 36)\n"
    "#define __GNUC_PREREQ(major, minor) \\\n"
    "  (((major) << 16) + (minor) <= (__GNUC__ << 16) + __GNUC_MINOR__)\n"
    "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 200809L\n#endif\n"
)
_ORDERS = {f"{name}_ENDIAN": f"__ORDER_{name}_ENDIAN__" for name in ("LITTLE", "BIG", "PDP")}
_ORDERS["BYTE_ORDER"] = "__BYTE_ORDER__"
_FLOATS = ("MAX", "MIN", "EPSILON", "MANT_DIG", "DIG", "DECIMAL_DIG")
_EXPONENTS = ("MAX_EXP", "MIN_EXP", "MAX_10_EXP", "MIN_10_EXP")

ASSERT = "__polyopt_assert"
# Names after `using` have a version for each type, which is also what tgmath.h gives them.
_OVERLOADED = "using namespace std;"

_STAND_INS = {
    "features.h": _GLIBC * (sys.platform == "linux") + _defines(__WORDSIZE="__LONG_WIDTH__"),
    "stddef.h": "typedef __SIZE_TYPE__ size_t; typedef __PTRDIFF_TYPE__ ptrdiff_t;\n"
    + "typedef __WCHAR_TYPE__ wchar_t;\n"
    + _defines(NULL="((void *)0)"),
    "stdint.h": _FEATURES + _integers(),
    "inttypes.h": _STDINT,
    "stdbool.h": _defines(__bool_true_false_are_defined=1)
    + _in_cpp("", _defines(bool="_Bool", true=1, false=0)),
    "stdalign.h": _defines(alignas="_Alignas", alignof="_Alignof"),
    "iso646.h": _defines(**{"and": "&&", "or": "||", "not": "!", "xor": "^", "not_eq": "!="}),
    "assert.h": _FEATURES
    + "#ifdef NDEBUG\n#define assert(...) ((void)0)\n"
    + f"#else\n#define assert(...) {ASSERT}((__VA_ARGS__))\n#endif\n"
    + _defines(static_assert="_Static_assert"),
    "endian.h": _FEATURES + _defines(**_ORDERS, **{f"__{k}": v for k, v in _ORDERS.items()}),
    "cstdlib": _TYPES + _defines(EXIT_SUCCESS=0, EXIT_FAILURE=1, RAND_MAX=2**31 - 1),
    "stdlib.h": "#include <cstdlib>\n" + _in_cpp("using std::abs;"),
    "stdio.h": _FEATURES + _STDDEF + "typedef struct FILE FILE;\n" + _defines(EOF="(-1)"),
    "string.h": _FEATURES + _STDDEF,
    "time.h": _FEATURES + _STDDEF + "typedef long time_t, clock_t;\n",
    "unistd.h": _TYPES
    + _defines(
        **dict.fromkeys(("_POSIX_VERSION", "_POSIX_TIMERS", "_POSIX_THREADS"), "200809L"),
        **dict.fromkeys(("_POSIX_MONOTONIC_CLOCK", "_POSIX_CPUTIME"), 0),
    ),
    "sys/types.h": f"{_STDDEF}{_STDINT}#include <endian.h>\n"
    "typedef long ssize_t, off_t; typedef unsigned uint;\n"
    "typedef unsigned long ulong; typedef unsigned short ushort;\n",
    "sys/param.h": f"#include <limits.h>\n{_TYPES}"
    "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n#define MAX(a, b) ((a) > (b) ? (a) : (b))\n",
    "limits.h": _FEATURES
    + _built_in("CHAR_BIT", "SCHAR_MAX", "SHRT_MAX", "INT_MAX", "LONG_MAX")
    + _least("CHAR", "SCHAR", "SHRT", "INT", "LONG", "LLONG")
    + _defines(
        CHAR_MAX="SCHAR_MAX",
        LLONG_MAX="__LONG_LONG_MAX__",
        UCHAR_MAX=255,
        USHRT_MAX=65535,
        UINT_MAX="(INT_MAX * 2U + 1U)",
        ULONG_MAX="(LONG_MAX * 2UL + 1UL)",
        ULLONG_MAX="(LLONG_MAX * 2ULL + 1ULL)",
        SSIZE_MAX="LONG_MAX",
    ),
    "float.h": _built_in(
        "FLT_RADIX",
        "FLT_EVAL_METHOD",
        *(f"{kind}_{name}" for kind in ("FLT", "DBL") for name in (*_FLOATS, *_EXPONENTS)),
    )
    + _defines(FLT_TRUE_MIN="__FLT_DENORM_MIN__", DBL_TRUE_MIN="__DBL_DENORM_MIN__"),
    "tgmath.h": f"#include <cmath>\n{_OVERLOADED}\n",
    "math.h": "#include <cmath>\n" + _in_cpp(_OVERLOADED),
    "cmath": _FEATURES
    + "typedef float float_t; typedef double double_t;\n"
    + _defines(
        INFINITY="(1.0f / 0.0f)",
        HUGE_VALF="INFINITY",
        HUGE_VAL="(1.0 / 0.0)",
        NAN="(0.0f / 0.0f)",
        M_E=math.e,
        M_LOG2E=1.4426950408889634,
        M_LOG10E=0.4342944819032518,
        M_LN2=0.6931471805599453,
        M_LN10=2.302585092994046,
        M_PI=math.pi,
        M_PI_2=math.pi / 2,
        M_PI_4=math.pi / 4,
        M_1_PI=0.3183098861837907,
        M_2_PI=0.6366197723675814,
        M_2_SQRTPI=1.1283791670955126,
        M_SQRT2=1.4142135623730951,
        M_SQRT1_2=0.7071067811865476,
    ),
}

# Whatever these declare is of no use to a nest, and is an error where a nest mentions it.
_EMPTY = re.compile(
    r"""((sys|linux|arpa|netinet|mach)/\w+|\w*intrin|arm_neon|alloca|complex|ctype|dirent|dlfcn|err
    |errno|fcntl|fenv|getopt|libgen|locale|malloc|memory|mpi|omp|papi|pthread|sched|semaphore|setjmp
    |signal|stdarg|stdatomic|stdnoreturn|strings|threads|wchar|wctype)\.h""",
    re.VERBOSE,
)
_CPP = re.compile(
    r"""algorithm|array|atomic|bitset|chrono|complex|deque|exception|filesystem|functional|future
    |[fs]stream|[io]stream|io(s|stream|manip)|iterator|limits|list|(unordered_)?(map|set)|memory
    |mutex|new|numeric|optional|queue|random|stack|stdexcept|string(_view)?|thread|tuple
    |type_traits|utility|valarray|vector|bits/stdc\+\+\.h""",
    re.VERBOSE,
)


def stand_in(name: str, is_cpp: bool) -> str | None:
    if name in _STAND_INS:
        return _STAND_INS[name]
    if is_cpp and _CPP.fullmatch(name):  # each of which includes much of C's library
        return "#include <cstdlib>\n#include <cmath>\n"
    if is_cpp and re.fullmatch(r"c\w+", name) and stand_in(f"{name[1:]}.h", is_cpp) is not None:
        return f"#include <{name[1:]}.h>\n"
    return _FEATURES if _EMPTY.fullmatch(name) else None
