"""Stand-ins for the system headers, as on 64-bit Linux: the types and constants that loops use."""

from __future__ import annotations

import math
import re
import sys


def _defines(**macros: object) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())


def _integers() -> str:
    lines = []
    for bits, kind in ((8, "char"), (16, "short"), (32, "int"), (64, "long")):
        long = "L" * (bits == 64)
        unsigned = "U" * (bits >= 32) + long
        for family, base in (("", kind), ("_least", kind), ("_fast", "long" if bits > 8 else kind)):
            lines.append(f"typedef signed {base} int{family}{bits}_t;")
            lines.append(f"typedef unsigned {base} uint{family}{bits}_t;")
        lines += [
            f"#define INT{bits}_MAX {2 ** (bits - 1) - 1}{long}",
            f"#define INT{bits}_MIN (-INT{bits}_MAX - 1)",
            f"#define UINT{bits}_MAX {2**bits - 1}{unsigned}",
            f"#define INT{bits}_C(value) value{long and '##' + long}",
            f"#define UINT{bits}_C(value) value{unsigned and '##' + unsigned}",
        ]
    lines.append("typedef long intptr_t, intmax_t; typedef unsigned long uintptr_t, uintmax_t;\n")
    return "\n".join(lines) + _defines(SIZE_MAX="UINT64_MAX", PTRDIFF_MAX="INT64_MAX")


_STDDEF = "#include <stddef.h>\n"
_STDINT = "#include <stdint.h>\n"
_TYPES = "#include <sys/types.h>\n"

PREDEFINED = _defines(__STDC__=1, __STDC_HOSTED__=1, __STDC_VERSION__="201710L", __LP64__=1)

_STAND_INS = {
    "stddef.h": "typedef unsigned long size_t; typedef long ptrdiff_t; typedef int wchar_t;\n"
    + _defines(NULL="((void *)0)"),
    "stdint.h": _integers(),
    "inttypes.h": _STDINT,
    "stdbool.h": _defines(bool="_Bool", true=1, false=0),
    "stdalign.h": _defines(alignas="_Alignas", alignof="_Alignof"),
    "assert.h": "#define assert(condition) ((void)0)\n" + _defines(static_assert="_Static_assert"),
    "stdlib.h": _TYPES + _defines(EXIT_SUCCESS=0, EXIT_FAILURE=1, RAND_MAX=2**31 - 1),
    "stdio.h": _STDDEF + "typedef struct FILE FILE;\n" + _defines(EOF="(-1)"),
    "string.h": _STDDEF,
    "time.h": _STDDEF + "typedef long time_t, clock_t;\n",
    "unistd.h": _TYPES,
    "sys/types.h": _STDDEF + _STDINT + "typedef long ssize_t, off_t; typedef unsigned uint;\n",
    "sys/param.h": "#include <limits.h>\n"
    "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n#define MAX(a, b) ((a) > (b) ? (a) : (b))\n",
    "limits.h": _defines(
        CHAR_BIT=8,
        **dict.fromkeys(("CHAR_MIN", "SCHAR_MIN"), "(-128)"),
        **dict.fromkeys(("CHAR_MAX", "SCHAR_MAX"), 127),
        UCHAR_MAX=255,
        SHRT_MIN="(-32768)",
        SHRT_MAX=32767,
        USHRT_MAX=65535,
        INT_MIN="(-INT_MAX - 1)",
        INT_MAX=2**31 - 1,
        UINT_MAX=f"{2**32 - 1}U",
        **dict.fromkeys(("LONG_MIN", "LLONG_MIN"), "(-LONG_MAX - 1)"),
        **dict.fromkeys(("LONG_MAX", "LLONG_MAX"), f"{2**63 - 1}L"),
        **dict.fromkeys(("ULONG_MAX", "ULLONG_MAX"), f"{2**64 - 1}UL"),
    ),
    "float.h": _defines(
        FLT_MAX="0x1.fffffep127f",
        FLT_MIN="0x1p-126f",
        FLT_EPSILON="0x1p-23f",
        FLT_MANT_DIG=24,
        DBL_MAX=sys.float_info.max,
        DBL_MIN=sys.float_info.min,
        DBL_EPSILON=sys.float_info.epsilon,
        DBL_MANT_DIG=53,
    ),
    "math.h": "typedef float float_t; typedef double double_t;\n"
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


def stand_in(name: str) -> str | None:
    return _STAND_INS.get(name, "" if _EMPTY.fullmatch(name) else None)
