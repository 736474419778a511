"""Makes a failing program as small and as plain as it can be while it fails in the same way."""

import ast
import itertools
from dataclasses import replace

from tests.programs.sites import code, expression, sites, substitute, text


def shrink(program, fails):
    """`fails` is given each simpler program, which may not even be valid."""
    while simpler := next(filter(fails, _simpler(program)), None):
        program = simpler
    return program


def _simpler(program):
    for edit in (_statement_edits, _expression_edits):
        for number in itertools.count():
            body = code(program.body)
            if (change := next(itertools.islice(edit(body), number, None), None)) is None:
                break
            change()
            if body and all(getattr(each.node, "body", True) for each in sites(body)):
                yield replace(program, body="\n".join(map(text, body)))
    if program.arrays:
        yield replace(program, arrays=None)
    if program.eager:
        yield replace(program, eager=False)
    for name in program.options:
        yield replace(program, options={k: v for k, v in program.options.items() if k != name})
    for name in (*program.parameters[:-2], "T"):
        if program.types[name] != "int64" and not program.arrays:
            yield replace(program, types=program.types | {name: "int64"})


def _statement_edits(body):
    for site in list(sites(body)):
        node = site.node
        for kept in [[], *([node.body, node.orelse] if isinstance(node, ast.If) else [])]:
            yield lambda site=site, kept=kept: site.block.__setitem__(
                slice(site.at, site.at + 1), kept
            )


def _expression_edits(body):
    for root in body:
        for node in ast.walk(root):
            for part in _parts(node):
                yield lambda root=root, node=node, part=part: substitute(root, node, part)


def _parts(node):
    """What might stand in for an expression."""
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.BoolOp(_, parts) | ast.Call(ast.Name("min" | "max" | "abs"), parts):
            return parts
        case ast.Subscript(ctx=ast.Load()):
            return [expression("1")]
    return []
