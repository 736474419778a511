"""The writers of this package's native code, and what that code agrees on."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from polyopt.codegen import low

BLOCK = 64  # positions in a word of marks
FILLER = ord("A")  # folded text has no capitals, so one can stand for no byte at all
NO_WORD = -1
SLACK = 32  # short copies move this many bytes, so their buffers have that much to spare


class Shape(NamedTuple):
    """All that the code of a scan depends on. The words are data."""

    state_bytes: int
    backwards: bool
    folded: bool
    lanes: int
    stride: int  # the bytes of a lane in a usual tile
    depth: int  # how many of a word's last bytes the sieve tests; with none there is no sieve
    pairs: bool  # whether it tests pairs of them, and not only ranges


def link_trie() -> low.Function:
    from polyopt.apps.match import automaton_code

    return automaton_code.link_trie()


def fill_table(state_bytes: int) -> low.Function:
    from polyopt.apps.match import automaton_code

    return automaton_code.fill_table(state_bytes)


def fold_text() -> low.Function:
    from polyopt.apps.match import cases_code

    return cases_code.fold_text()


def scan(shape: Shape) -> low.Function:
    from polyopt.apps.match import scan_code

    return scan_code.scan(shape)


def list_matches(longest: bool) -> low.Function:
    from polyopt.apps.match import report_code

    return report_code.list_matches(longest)


def print_matches() -> low.Function:
    from polyopt.apps.match import report_code

    return report_code.print_matches()


def copy_text() -> low.Function:
    from polyopt.apps.match import gpu_text_code

    return gpu_text_code.copy_text()


def folding() -> list[low.Kernel]:
    from polyopt.apps.match import gpu_text_code

    return gpu_text_code.folding()


def scanning(state_bytes: int, backwards: bool) -> list[low.Kernel]:
    from polyopt.apps.match import gpu_scan_code

    return gpu_scan_code.scanning(state_bytes, backwards)


def gathering() -> list[low.Kernel]:
    from polyopt.apps.match import gpu_scan_code

    return gpu_scan_code.gathering()
