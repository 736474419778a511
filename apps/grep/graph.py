"""The stream graph of a search: from bytes to the selected lines, or to their number."""

from __future__ import annotations

from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.classes import byte_class
from polyopt.dataflow.graph import Graph
from polyopt.frontend.regex.compiler import matching_lines
from polyopt.frontend.regex.query import Query
from polyopt.frontend.regex.syntax.parser import parse


def search_graph(query: Query, invert: bool, locate: bool) -> Graph:
    """Its first sink counts the selected lines.

    To `locate` them, that sink counts the NUL bytes and all lines too. Two bitmaps follow it: of
    the ends of the selected lines, and of the ends of all lines.
    """
    assembly = Assembly()
    basis = assembly.transpose(assembly.source("text"))
    matched, breaks = matching_lines(assembly, basis, parse(query), query.terminators, query.utf8)
    selected = breaks & ~matched if invert else matched
    if locate:
        counted, *bitmaps = assembly.program(
            "select",
            counted=[selected, byte_class(basis, [0]), breaks],
            selected=[selected],
            ends=[breaks],
        )
        assembly.sink(assembly.count(counted), *bitmaps)
    else:
        assembly.sink(assembly.count(*assembly.program("select", selected=[selected])))
    return assembly.graph()
