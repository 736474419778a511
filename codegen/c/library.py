"""The types and small functions that the emitted code uses, each defined on first use."""

from __future__ import annotations

import re
import textwrap

from polyopt.base.scalars import Scalar
from polyopt.codegen.c import syntax
from polyopt.codegen.low import Type

_NARROW_BYTES = 16  # every target passes a vector of this size in a register

# Whole declarations, for what does not vary with a type.
_FIXED = {
    "ADDRESS_OF": """
        /* Without -march, GCC prints a note on the ABI of a wide vector passed by value. */
        #ifdef __cplusplus
        #define ADDRESS_OF(type, value) (&const_cast<type &>((const type &)(type)(value)))
        #else
        #define ADDRESS_OF(type, value) ((type[]){(type)(value)})
        #endif""",
    "allocate": """
        /* Memory aligned to a cache line, or null. The word before it points to malloc's block. */
        __attribute__((malloc)) static inline void *allocate(int64_t count, uint64_t size) {
          if ((uint64_t)count > (PTRDIFF_MAX - 128) / size) return 0;
          char *block = (char *)__builtin_malloc(count * size + 128);
          if (!block) return 0;
          void **aligned = (void **)(block + 128 - (uintptr_t)block % 64);
          aligned[-1] = block;
          return aligned;
        }""",
    "release": """
        __attribute__((noinline)) static void release(void *memory) {
          __builtin_free(((void **)memory)[-1]);
        }""",
    "next_index": """
        /* The index after a step, or else the loop's end, since one step more may overflow. */
        static inline int64_t next_index(int64_t index, int64_t end, int64_t step) {
          uint64_t gap = (uint64_t)end - (uint64_t)index;
          return (step > 0 ? gap > (uint64_t)step : -gap > (uint64_t)-step) ? index + step : end;
        }""",
    "footprint": """
        /* The addresses that an array spans, and whether two subscripts may name one element. */
        typedef struct { uintptr_t start, end; _Bool repeats; } footprint;

        static inline footprint footprint_of(const void *data, uint64_t size, int rank,
                                             const int64_t axes[][2]) {
          footprint found = {(uintptr_t)data, (uintptr_t)data + size, 0};
          for (int axis = 0; axis < rank; axis++) {
            int64_t extent = axes[axis][0], stride = axes[axis][1];
            uint64_t step = stride < 0 ? -(uint64_t)stride : (uint64_t)stride, below = 0;
            if (extent <= 0) return (footprint){0, 0, 0};
            if (stride < 0) found.start -= step * (extent - 1) * size;
            else found.end += step * (extent - 1) * size;
            for (int other = 0; other < rank; other++) {
              uint64_t lesser = axes[other][1];
              if (axes[other][1] < 0) lesser = -lesser;
              if (other != axis && lesser <= step) below += lesser * ((uint64_t)axes[other][0] - 1);
            }
            found.repeats |= extent > 1 && step <= below;
          }
          return found;
        }""",
    "evenly_spaced": """
        /* Whether the rows from `first` on lie as in one array, of which it finds the layout. */
        static inline _Bool evenly_spaced(void *const *rows, int64_t first, int64_t end,
                                          int64_t width, int64_t size, uintptr_t *origin,
                                          int64_t *stride) {
          *origin = 0, *stride = width;
          if (end <= first) return 1;
          if (end - first > 1)
            *stride = (intptr_t)((uintptr_t)rows[first + 1] - (uintptr_t)rows[first]) / size;
          *origin = (uintptr_t)rows[first] - (uintptr_t)first * *stride * size;
          for (int64_t row = first; row < end; row++)
            if ((uintptr_t)rows[row] != *origin + (uintptr_t)row * *stride * size) return 0;
          return *stride >= width || -*stride >= width;
        }""",
    "interleaved": """
        /* Whether the rows of one array lie between those of another. All are in bytes. */
        static inline _Bool interleaved(const void *a, int64_t a_width, int64_t a_stride,
                                        const void *b, int64_t b_width, int64_t b_stride) {
          int64_t period = a_stride < 0 ? -a_stride : a_stride;
          if (a_stride != b_stride || !period) return 0;
          int64_t gap = ((intptr_t)((uintptr_t)b - (uintptr_t)a) % period + period) % period;
          return a_width <= gap && gap + b_width <= period;
        }""",
    "overlap": """
        static inline _Bool overlap(footprint a, footprint b) {
          return a.start < b.end && b.start < a.end;
        }""",
}


def suffix(kind: Type) -> str:
    return kind.scalar.name.lower() + (f"x{kind.lanes}" if kind.lanes > 1 else "")


class Library:
    """Definitions in an order in which each follows those that it uses."""

    def __init__(self) -> None:
        self.types: dict[str, str] = {}
        self.functions: dict[str, list[str]] = {}
        self._wide: set[str] = set()
        self._numbers: dict[str, dict[object, int]] = {}

    def type(self, kind: Type) -> str:
        """A vector needs only the alignment of its elements, so any element may start one."""
        element = syntax.scalar_type(kind.scalar)
        if kind.lanes == 1:
            return element
        name, size = suffix(kind), kind.scalar.size
        layout = f"vector_size({kind.lanes * size}), aligned({size})"
        self.types[name] = f"typedef {element} {name} __attribute__(({layout}));"
        if kind.lanes * size > _NARROW_BYTES:
            self._wide.add(name)
        return name

    def integers(self, kind: Type, *, signed: bool = True) -> str:
        """The integer type of the same layout. The signed one is that of a mask."""
        return self.type(Type(syntax.integer(kind.scalar.size, signed), kind.lanes))

    def define(self, verb: str, kind: Type, result: str, parameters: str, *body: str) -> str:
        """Names a function after its verb and type."""
        name = f"{verb}_{suffix(kind)}"
        if name in self.functions:
            return name
        forwarding = []
        if wide := self._wide_parameters(parameters):
            self.fixed("ADDRESS_OF")
            forwarding = [_forwarding(name, parameters, wide)]
            named = rf"\b({'|'.join(wide)})\b"
            parameters = re.sub(named, r"*\1", parameters)
            body = tuple(re.sub(r"(\*\w+)\[", r"(\1)[", re.sub(named, r"*\1", x)) for x in body)
        heading = f"static inline {result} {name}({parameters})"
        line = f"{heading} {{ {body[0]} }}"
        is_short = len(body) == 1 and len(line) <= syntax.WIDTH
        lines = [line] if is_short else [f"{heading} {{", *syntax.indented(body), "}"]
        self.functions[name] = lines + forwarding
        return name

    def _wide_parameters(self, parameters: str) -> dict[str, str]:
        declared = (each.split() for each in parameters.split(", "))
        return {words[-1]: words[0] for words in declared if words[0] in self._wide}

    def fixed(self, name: str) -> str:
        self.functions.setdefault(name, textwrap.dedent(_FIXED[name]).strip().splitlines())
        return name

    def number(self, key: object, series: str) -> int:
        """Counts the different keys of a series, from 1."""
        numbers = self._numbers.setdefault(series, {})
        return numbers.setdefault(key, len(numbers) + 1)

    def lines(self) -> list[str]:
        lines = sorted(self.types.values())
        was_short = False
        for function in self.functions.values():
            is_short = len(function) == 1
            lines += function if is_short and was_short else ["", *function]
            was_short = is_short
        return lines


def _forwarding(name: str, parameters: str, wide: dict[str, str]) -> str:
    """A macro under the function's own name, so that its callers pass values all the same."""
    given = re.findall(r"(\w+)(?:,|$)", parameters)
    passed = (f"ADDRESS_OF({wide[each]}, {each})" if each in wide else each for each in given)
    head, call = f"#define {name}({', '.join(given)})", f"{name}({', '.join(passed)})"
    return f"{head} {call}" if len(head + call) < syntax.WIDTH else f"{head} \\\n  {call}"


def math_name(name: str, scalar: Scalar) -> str:
    return name + "f" * (scalar is Scalar.F32)
