"""The macros that gcc 12 defines with no flags, on this host's processor and system."""

from __future__ import annotations

import math
import platform
import re
import sys

import numpy as np

# Other compilers, systems and processors define these, or else gcc does when it is given a flag.
_ABSENT = re.compile(
    r"""_*(cplusplus|STDC_VERSION|STDC_(NO|WANT|LIB)_\w+|STRICT_ANSI|OPTIMIZE(_SIZE)?|FAST_MATH
    |OPENMP|OPENACC|DEBUG|REENTRANT|\w+_SOURCE|FILE_OFFSET_BITS|SANITIZE_\w+|CHAR_UNSIGNED|ILP32
    |(BIG|LITTLE)_ENDIAN|MSC_\w+|MSVC_\w+|M_\w+|clang\w*|llvm|INTEL_\w+|ICC|PGI|NVCOMPILER|NVCC
    |CUDA\w*|HIP\w*|OPENCL\w*|IBMC(PP)?|xlc|SUNPRO_C|BORLANDC|TURBOC|WATCOMC|TINYC|EMSCRIPTEN|GNUG
    |WIN(32|64)\w*|MINGW\w+|CYGWIN|APPLE\w*|MACH|ANDROID\w*|\w+BSD|sun|AIX|hpux|linux|unix|wasm\w*
    |i[3-6]86|x86_64|amd64|ia64|aarch64|arm(64)?|ARM\w+|thumb|(powerpc|ppc|PPC)(64)?|ALTIVEC|VSX
    |mips\w*|riscv\w*|s390x?|sparc\w*|MMX|S?SSE\w*|AVX\w*|FMA4?|F16C|BMI2?|POPCNT|LZCNT|AES|PCLMUL
    )_*""",
    re.VERBOSE,
)
_ONLY_CPP = re.compile(r"__(GXX_|cpp_|GLIBCXX|STDCPP_)\w*")
# gcc, the C library or Linux may well define these, so not even `defined` has an answer.
UNSURE = re.compile(
    r"""__((FLT|DEC)\d+X?_|DEC(IMAL)?_|LDBL_|(FLT|DBL)_[A-Z]|GCC_|GNUC_\w+_NAME|GXX_|ATOMIC_|SEG_
    |SIG_ATOMIC_|SIZEOF_FLOAT\d|HAVE_SPECULATION|PRAGMA_|cpp_|GLIBCXX|USE_(MISC|POSIX|ISOC|XOPEN)
    |(REGISTER|USER_LABEL)_PREFIX|code_model_|STDCPP_|counted_by|struct_group|DECLARE_FLEX)\w*""",
    re.VERBOSE,
)
# What `__has_attribute` and its like find.
FEATURES = re.compile(
    r"""_*(aligned|always_inline|cold|const|constructor|deprecated|fallthrough|flatten|format|hot
    |likely|malloc|may_alias|maybe_unused|nodiscard|noinline|nonnull|noreturn|optimize|packed|pure
    |target(_clones)?|unlikely|unused|used|vector_size|visibility|warn_unused_result|weak
    |builtin_(expect|unreachable|trap|prefetch|assume_aligned|constant_p|bswap\d+|\w+_overflow
    |(popcount|parity|clz|ctz|ffs)l*|mem(cpy|set)|(sqrt|fabs|fma|inf|nan)f?|is(nan|inf)))_*""",
    re.VERBOSE,
)

_PROCESSORS = {
    "x86_64": "__x86_64__ __x86_64 __amd64__ __amd64 __k8__ __k8 __MMX__ __MMX_WITH_SSE__ __FXSR__ "
    "__SSE__ __SSE2__ __SSE_MATH__ __SSE2_MATH__",
    "aarch64": "__aarch64__ __AARCH64EL__ __ARM_64BIT_STATE __ARM_NEON __ARM_FEATURE_FMA",
}
_PROCESSORS |= {"amd64": _PROCESSORS["x86_64"], "arm64": _PROCESSORS["aarch64"] + " __arm64__"}
_SYSTEMS = {
    "linux": "__linux__ __linux linux __gnu_linux__ __unix__ __unix unix __ELF__ _STDC_PREDEF_H",
    "darwin": "__APPLE__ __MACH__",
}
_FLAGS = (
    "__STDC__ __STDC_HOSTED__ __STDC_UTF_16__ __STDC_UTF_32__ __STDC_IEC_559__ __LP64__ _LP64 "
    "__STDC_IEC_559_COMPLEX__ __GNUC_STDC_INLINE__ __NO_INLINE__"
)
# C has these from iso646.h, and C++ always.
OPERATOR_WORDS = {"and": "&&", "or": "||", "not": "!", "xor": "^", "not_eq": "!=", "compl": "~"}
OPERATOR_WORDS |= {"bitand": "&", "bitor": "|", "and_eq": "&=", "or_eq": "|=", "xor_eq": "^="}
_MEMORY_ORDERS = ("RELAXED", "CONSUME", "ACQUIRE", "RELEASE", "ACQ_REL", "SEQ_CST")
_WIDTHS = {"char": 8, "short": 16, "int": 32, "long": 64, "long long": 64}
_SIGNED = {
    **{name.upper().replace(" ", "_"): name for name in ("int", "long", "long long")},
    "SCHAR": "char",
    "SHRT": "short",
    "WCHAR": "int",
    "PTRDIFF": "long",
}
# Each of these has an unsigned twin.
TWINS = {
    f"INT{family}{bits}": "long" if family == "_FAST" and bits > 8 else kind
    for family in ("", "_LEAST", "_FAST")
    for kind, bits in list(_WIDTHS.items())[:4]
} | {"INTPTR": "long", "INTMAX": "long"}
_UNSIGNED = {"SIZE": "long", "WINT": "int"} | {f"U{name}": kind for name, kind in TWINS.items()}


def is_absent(name: str, is_cpp: bool) -> bool:
    """Whether gcc surely leaves a reserved name undefined, if `macros` does."""
    return bool(_ABSENT.fullmatch(name) or (not is_cpp and _ONLY_CPP.fullmatch(name)))


def macros(is_cpp: bool) -> dict[str, object]:
    processor = _PROCESSORS.get(platform.machine().lower(), "")
    flags = f"{_FLAGS} {processor} {_SYSTEMS.get(sys.platform, '')}".split()
    orders = {"little": 1234, "big": 4321, "pdp": 3412}
    sizes = {name.upper().replace(" ", "_"): bits // 8 for name, bits in _WIDTHS.items()}
    sizes |= {"FLOAT": 4, "DOUBLE": 8, "LONG_DOUBLE": 16, "INT128": 16, "WCHAR_T": 4, "WINT_T": 4}
    sizes |= dict.fromkeys(("POINTER", "SIZE_T", "PTRDIFF_T"), 8)
    named: dict[str, object] = {
        "GNUC": 12,
        "GNUC_MINOR": 2,
        "GNUC_PATCHLEVEL": 0,
        "VERSION": '"12.2.0"',
        **({"GNUG": 12} if is_cpp else {"STDC_VERSION": "201710L"}),
        **dict.fromkeys(("STDC_IEC_60559_BFP", "STDC_IEC_60559_COMPLEX"), "201404L"),
        "STDC_ISO_10646": "201706L",
        "CHAR_BIT": 8,
        "BIGGEST_ALIGNMENT": 16,
        "FINITE_MATH_ONLY": 0,
        "FLT_EVAL_METHOD": 0,
        "FLT_RADIX": 2,
        "WCHAR_MIN": "(-__WCHAR_MAX__ - 1)",
        "WINT_MIN": "0U",
        "CHAR16_TYPE": "unsigned short",
        "CHAR32_TYPE": "unsigned int",
        "DATE": '"??? ?? ????"',
        "TIME": '"??:??:??"',
        **dict.fromkeys(("pic", "PIC", "pie", "PIE"), 2),
        **dict.fromkeys(("BYTE_ORDER", "FLOAT_WORD_ORDER"), orders[sys.byteorder]),
        **{f"ORDER_{name.upper()}_ENDIAN": value for name, value in orders.items()},
        **{f"SIZEOF_{name}": size for name, size in sizes.items() if name != "CHAR"},
        **_floats("FLT", np.finfo(np.float32), "F"),
        **_floats("DBL", np.finfo(np.float64), ""),
        **_floats("LDBL", np.finfo(np.longdouble), "L"),
        "DECIMAL_DIG": "__LDBL_DECIMAL_DIG__",
    }
    flags += (f"__GCC_HAVE_SYNC_COMPARE_AND_SWAP_{size}" for size in (1, 2, 4, 8))
    defined: dict[str, object] = dict.fromkeys(flags, 1)
    defined |= {f"__ATOMIC_{name}": at for at, name in enumerate(_MEMORY_ORDERS)}
    for name, kind in (_SIGNED | TWINS | _UNSIGNED).items():
        bits, is_signed = _WIDTHS[kind], name not in _UNSIGNED
        suffix = "U" * (bits >= 32 and not is_signed) + "L" * kind.count("long")
        named[f"{name}_MAX"] = f"{2 ** (bits - is_signed) - 1}{suffix}"
        if not re.fullmatch(r"U.*|INT\d+", name):
            named[f"{name}_WIDTH"] = bits
        if name not in ("SCHAR", "SHRT", "INT", "LONG", "LONG_LONG"):
            named[f"{name}_TYPE"] = f"{'un' * (not is_signed)}signed {kind}"
        if re.fullmatch(r"U?INT(\d+|MAX)", name):
            defined[f"__{name}_C(value)"] = f"value{suffix and ' ## ' + suffix}"
    if is_cpp:
        defined |= {
            **OPERATOR_WORDS,
            "__cplusplus": "201703L",
            "__EXCEPTIONS": 1,
            "__DEPRECATED": 1,
            "_GNU_SOURCE": 1,
        }
    return defined | {f"__{name}__": value for name, value in named.items()}


def _floats(prefix: str, limits: np.finfo[np.floating], suffix: str) -> dict[str, object]:
    ends = {"MAX": limits.max, "MIN": limits.tiny, "EPSILON": limits.eps}
    ends["DENORM_MIN"] = limits.smallest_subnormal
    named: dict[str, object] = {
        **{name: np.format_float_scientific(value) + suffix for name, value in ends.items()},
        "HAS_DENORM": 1,
        "MANT_DIG": limits.nmant + 1,
        "DIG": limits.precision,
        "DECIMAL_DIG": math.ceil(1 + (limits.nmant + 1) * math.log10(2)),
        "MAX_EXP": limits.maxexp,
        "MIN_EXP": f"({limits.minexp + 1})",
        "MAX_10_EXP": int(np.log10(limits.max)),
        "MIN_10_EXP": f"({int(np.log10(limits.tiny))})",
    }
    return {f"{prefix}_{name}": value for name, value in named.items()}
