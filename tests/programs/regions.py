"""Ways to hide a program's loops from the outer plan, so that they are planned as regions."""

import ast
import re
import textwrap

from tests.programs.sites import code, text

_ZERO = "min(int(p[0]), 0)"  # which only the data show


def hidden(source, rng):
    for change in rng.sample((_sizes, _enclosed, _enclosed, _counted), rng.choice([1, 1, 2])):
        source = change(source, rng)
    return source


def _sizes(source, rng):
    name = rng.choice("nm")
    rest = re.sub(rf"\b{name}\b", f"{name}_found", source)
    return f"{name}_found = {name} + {_ZERO}\n{rest}"


def _enclosed(source, rng):
    def enclosed(loop):
        name = f"left_{loop.lineno}_{len(source)}"
        heading = rng.choice(
            [
                f"{name} = 1 + {_ZERO}\nwhile {name}:\n    {name} -= 1",
                f"for {name} in range(1 + {_ZERO}):",
                "if p[0] >= 0:",
            ]
        )
        return f"{heading}\n{textwrap.indent(text(loop), '    ')}"

    return _with_one_loop(source, rng, enclosed)


def _counted(source, rng):
    def counted(loop):
        match loop:
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), given), body, []):
                start, stop, step, *_ = (*"0" * (len(given) == 1), *map(text, given), "1")
                if not any(isinstance(each, ast.Continue) for each in ast.walk(loop)):
                    test = f"{name} {'>' if step.startswith('-') else '<'} {stop}"
                    inside = "\n".join([*map(text, body), f"{name} += {step}"])
                    return f"{name} = {start}\nwhile {test}:\n{textwrap.indent(inside, '    ')}"
        return text(loop)

    return _with_one_loop(source, rng, counted)


def _with_one_loop(source, rng, change):
    """The outermost are the likeliest."""
    tree = ast.Module(code(source), [])
    loops = [each for each in ast.walk(tree) if isinstance(each, ast.For)]
    if not loops:
        return source
    [chosen] = rng.choices(loops, [1 / (1 + each.col_offset) for each in loops])

    class Changer(ast.NodeTransformer):
        def visit_For(self, node):
            return code(change(node)) if node is chosen else self.generic_visit(node)

    return "\n".join(map(text, Changer().visit(tree).body))
