"""Stand-ins for the system headers, as on 64-bit Linux: the types and constants that loops use."""

from __future__ import annotations

import math
import platform
import re
import sys

from polyopt.frontend.c.predefined import OPERATOR_WORDS, TWINS

FOLDERS = ("/usr/local/include", f"/usr/include/{platform.machine()}-linux-gnu", "/usr/include")
_INTEGERS = (*TWINS, *(f"U{name}" for name in TWINS))


def _defines(**macros: object) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def _built_in(*names: str) -> str:
    """The standard's macros that are the compiler's under a plainer name."""
    return _defines(**{name: f"__{name}__" for name in names})


def _least(*names: str) -> str:
    return _defines(**{f"{name}_MIN": f"(-{name}_MAX - 1)" for name in names})


def _counted(names: str, first: int = 0) -> str:
    return _defines(**{name: at for at, name in enumerate(names.split(), first)})


def _ranges() -> str:
    exact = (name for name in _INTEGERS if re.fullmatch(r"U?INT(\d+|MAX)", name))
    return (
        _built_in(*(f"{name}_MAX" for name in (*_INTEGERS, "SIZE", "PTRDIFF", "WCHAR", "WINT")))
        + _defines(SIG_ATOMIC_MAX="INT32_MAX", WINT_MIN="0U")
        + _least(*TWINS, "PTRDIFF", "WCHAR", "SIG_ATOMIC")
        + _defines(**{f"{name}_C(value)": f"__{name}_C(value)" for name in exact})
    )


def _in_cpp(text: str, otherwise: str = "") -> str:
    return f"#ifdef __cplusplus\n{text}\n#else\n{otherwise}\n#endif\n"


_FEATURES = "#include <features.h>\n"
_STDDEF = "#include <stddef.h>\n"
_STDINT = "#include <stdint.h>\n"
_TYPES = "#include <sys/types.h>\n"
_SIZED = "#include <bits/stdint-intn.h>\n"
_SEEK = _counted("SEEK_SET SEEK_CUR SEEK_END")
_GLIBC = _defines(__GLIBC__=2, __GLIBC_MINOR__=36, __GNU_LIBRARY__=6) + (
    "#define __GLIBC_PREREQ(major, minor) (((major) << 16) + (minor) <= (2 << 16) + 36)\n"
    "#define __GNUC_PREREQ(major, minor) \\\n"
    "  (((major) << 16) + (minor) <= (__GNUC__ << 16) + __GNUC_MINOR__)\n"
    "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 200809L\n#endif\n"
    "#define __always_inline inline\n#define __P(parameters) parameters\n"
    "#define __BEGIN_DECLS\n#define __END_DECLS\n#define __THROW\n"
)
_ORDERS = {f"{name}_ENDIAN": f"__ORDER_{name}_ENDIAN__" for name in ("LITTLE", "BIG", "PDP")}
_ORDERS["BYTE_ORDER"] = "__BYTE_ORDER__"
_FLOATS = ("MAX", "MIN", "EPSILON", "MANT_DIG", "DIG", "DECIMAL_DIG")
_EXPONENTS = ("MAX_EXP", "MIN_EXP", "MAX_10_EXP", "MIN_10_EXP")
_PRECISIONS = ("FLT", "DBL", "LDBL")
_CONSTANTS = {
    "M_E": math.e,
    "M_LOG2E": 1.4426950408889634,
    "M_LOG10E": 0.4342944819032518,
    "M_LN2": 0.6931471805599453,
    "M_LN10": 2.302585092994046,
    "M_PI": math.pi,
    "M_PI_2": math.pi / 2,
    "M_PI_4": math.pi / 4,
    "M_1_PI": 0.3183098861837907,
    "M_2_PI": 0.6366197723675814,
    "M_2_SQRTPI": 1.1283791670955126,
    "M_SQRT2": 1.4142135623730951,
    "M_SQRT1_2": 0.7071067811865476,
}

ASSERT = "__polyopt_assert"
# Names after `using` have a version for each type, which is also what tgmath.h gives them.
_OVERLOADED = "using namespace std;"

_STAND_INS = {
    "features.h": _GLIBC * (sys.platform == "linux") + _defines(__WORDSIZE="__LONG_WIDTH__"),
    "stddef.h": "typedef __SIZE_TYPE__ size_t; typedef __PTRDIFF_TYPE__ ptrdiff_t;\n"
    + "typedef __WCHAR_TYPE__ wchar_t;\n"
    + _defines(NULL="((void *)0)"),
    "bits/stdint-intn.h": "".join(f"typedef __{x}_TYPE__ {x.lower()}_t;\n" for x in _INTEGERS),
    "stdint.h": _FEATURES + _SIZED + _ranges(),
    "inttypes.h": _STDINT,
    "stdbool.h": _defines(__bool_true_false_are_defined=1)
    + _in_cpp("", _defines(bool="_Bool", true=1, false=0)),
    "stdalign.h": _defines(alignas="_Alignas", alignof="_Alignof"),
    "iso646.h": _defines(**OPERATOR_WORDS),
    "assert.h": _FEATURES
    + "#ifdef NDEBUG\n#define assert(...) ((void)0)\n"
    + f"#else\n#define assert(...) {ASSERT}((__VA_ARGS__))\n#endif\n"
    + _defines(static_assert="_Static_assert"),
    "endian.h": _FEATURES + _defines(**_ORDERS, **{f"__{k}": v for k, v in _ORDERS.items()}),
    "cstdlib": _TYPES + _defines(EXIT_SUCCESS=0, EXIT_FAILURE=1, RAND_MAX=2**31 - 1),
    "stdlib.h": "#include <cstdlib>\n" + _in_cpp("using std::abs;"),
    "stdio.h": _FEATURES
    + _STDDEF
    + "typedef struct FILE FILE;\n"
    + _SEEK
    + _defines(
        EOF="(-1)", BUFSIZ=8192, FILENAME_MAX=4096, FOPEN_MAX=16, L_tmpnam=20, TMP_MAX=238328
    ),
    "errno.h": _FEATURES + _defines(EDOM=33, ERANGE=34, EILSEQ=84),
    "string.h": _FEATURES + _STDDEF,
    "time.h": _FEATURES
    + _STDDEF
    + "typedef long time_t, clock_t;\n"
    + _defines(CLOCKS_PER_SEC="1000000L", TIME_UTC=1)
    + _counted("CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID CLOCK_THREAD_CPUTIME_ID"),
    "unistd.h": _TYPES
    + _SEEK
    + _defines(
        **dict.fromkeys(("_POSIX_VERSION", "_POSIX_TIMERS", "_POSIX_THREADS"), "200809L"),
        **dict.fromkeys(("_POSIX_MONOTONIC_CLOCK", "_POSIX_CPUTIME"), 0),
    ),
    "sys/types.h": f"{_STDDEF}{_SIZED}#include <endian.h>\n"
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
        MB_LEN_MAX=16,
        PATH_MAX=4096,
        NAME_MAX=255,
        LINE_MAX=2048,
        PIPE_BUF=4096,
        HOST_NAME_MAX=64,
    ),
    "float.h": _built_in(
        "FLT_RADIX",
        "FLT_EVAL_METHOD",
        "DECIMAL_DIG",
        *(f"{kind}_{name}" for kind in _PRECISIONS for name in (*_FLOATS, *_EXPONENTS)),
    )
    + _defines(**{f"{kind}_TRUE_MIN": f"__{kind}_DENORM_MIN__" for kind in _PRECISIONS})
    + _defines(FLT_ROUNDS=1, **{f"{kind}_HAS_SUBNORM": 1 for kind in _PRECISIONS}),
    "tgmath.h": f"#include <cmath>\n{_OVERLOADED}\n",
    "math.h": "#include <cmath>\n" + _in_cpp(_OVERLOADED),
    "cmath": _FEATURES
    + "typedef float float_t; typedef double double_t;\n"
    + _counted("FP_NAN FP_INFINITE FP_ZERO FP_SUBNORMAL FP_NORMAL")
    + _counted("MATH_ERRNO MATH_ERREXCEPT math_errhandling", 1)
    + _defines(
        INFINITY="(1.0f / 0.0f)",
        HUGE_VALF="INFINITY",
        HUGE_VAL="(1.0 / 0.0)",
        NAN="(0.0f / 0.0f)",
        **_CONSTANTS,
    )
    + "#ifdef _GNU_SOURCE\n"
    + _defines(MAXFLOAT="__FLT_MAX__", **{f"{k}f": f"{v}f" for k, v in _CONSTANTS.items()})
    + "#endif\n",
}

# Whatever these declare is of no use to a nest, and is an error where a nest mentions it.
_EMPTY = re.compile(
    r"""(\w+mmintrin|x86intrin|alloca|complex|ctype|dirent|dlfcn|err|fcntl|fenv|getopt|libgen|locale
    |malloc|memory|omp|pthread|sched|semaphore|setjmp|signal|stdarg|stdatomic|stdnoreturn|strings
    |threads|wchar|wctype)\.h""",
    re.VERBOSE,
)
# The same goes for these, which a system may well lack.
_OPTIONAL = re.compile(r"((sys|linux|arpa|netinet|mach)/\w+|\w*intrin|arm_neon|mpi|papi)\.h")
_CPP = re.compile(
    r"""algorithm|array|atomic|bitset|chrono|complex|deque|exception|filesystem|functional|future
    |[fs]stream|[io]stream|io(s|stream|manip)|iterator|limits|list|(unordered_)?(map|set)|memory
    |mutex|new|numeric|optional|queue|random|stack|stdexcept|string(_view)?|thread|tuple
    |type_traits|utility|valarray|vector|bits/stdc\+\+\.h""",
    re.VERBOSE,
)


def is_standard(name: str, is_cpp: bool) -> bool:
    is_optional = _OPTIONAL.fullmatch(name) and not _EMPTY.fullmatch(name)
    return name in _STAND_INS or (stand_in(name, is_cpp) is not None and not is_optional)


def stand_in(name: str, is_cpp: bool) -> str | None:
    if name in _STAND_INS:
        return _STAND_INS[name]
    if is_cpp and _CPP.fullmatch(name):  # each of which includes much of C's library
        return f"{_STDINT}#include <cstdlib>\n#include <cmath>\n"
    if is_cpp and re.fullmatch(r"c\w+", name) and stand_in(f"{name[1:]}.h", is_cpp) is not None:
        return f"#include <{name[1:]}.h>\n"
    return _FEATURES if _EMPTY.fullmatch(name) or _OPTIONAL.fullmatch(name) else None
