"""The writers of this package's native code. Each imports its module only when it is called."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polyopt.apps.match.records import Shape
    from polyopt.apps.native.routines import Code
    from polyopt.codegen import low


def link_trie() -> Code:
    from polyopt.apps.match import automaton_code

    return automaton_code.link_trie


def fill_table(state_bytes: int) -> Code:
    from polyopt.apps.match import automaton_code

    fill: Callable[..., None] = automaton_code.fill_table
    return partial(fill, table=automaton_code.STATE_TYPES[state_bytes])


def fold_text() -> low.Function:
    from polyopt.apps.match import cases_code

    return cases_code.fold_text()


def scan(shape: Shape) -> low.Function:
    from polyopt.apps.match import scan_code

    return scan_code.scan(shape)


def list_matches(longest: bool) -> Code:
    from polyopt.apps.match import report_code

    return partial(report_code.list_matches, longest=longest)


def print_matches() -> Code:
    from polyopt.apps.match import report_code

    return report_code.print_matches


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
