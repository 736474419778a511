"""Plain Python's account of a nest: every access to its arrays, and its loops run backwards."""

import ast
import copy
import sys
from collections import Counter

import numpy as np


def rewritten(source, iterate):
    """`f`, with each loop over `iterate(line, items)`."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.For):
            arguments = [ast.Constant(node.lineno), node.iter]
            node.iter = ast.Call(ast.Name("iterate", ast.Load()), arguments, [])
    scope = {"np": np, "iterate": iterate}
    exec(compile(ast.fix_missing_locations(tree), "<oracle>", "exec"), scope)
    return scope["f"]


def outcome(source, arguments, backwards=None):
    """The returned values and the arrays, with the loop on that line reversed."""
    arguments = copy.deepcopy(arguments)
    f = rewritten(source, lambda line, items: reversed(items) if line == backwards else items)
    with np.errstate(all="ignore"):
        return [np.asarray(each).tolist() for each in (f(*arguments), *arguments)]


def dependences(source, arguments):
    """Counts by kind, array, the two lines and the direction. Every read is kept until a write."""
    found, turns, writes, reads = Counter(), [], {}, {}

    def iterate(line, items):
        for item in items:
            turns.append((line, item, 1 if items.step > 0 else -1))
            yield item
            turns.pop()

    def note(kind, name, source, sink):
        direction = ""
        for (line, early, sign), (other, late, _) in zip(source[1], sink[1], strict=False):
            if line != other:
                break
            direction += "=" if early == late else "<" if sign * early < sign * late else ">"
        found[kind, name, source[0], sink[0], direction] += 1

    class Spy:
        def __init__(self, name, array):
            self.name, self.array = name, array.copy()

        def touch(self, at, kind):
            here = sys._getframe(2).f_lineno, tuple(turns)
            element = self.name, tuple(np.atleast_1d(at).tolist())
            if element in writes:
                note(kind, self.name, writes[element], here)
            return element, here

        def __len__(self):
            return len(self.array)

        def __getitem__(self, at):
            element, here = self.touch(at, "flow")
            reads.setdefault(element, []).append(here)
            return self.array[at]

        def __setitem__(self, at, value):
            element, here = self.touch(at, "output")
            for read in reads.pop(element, ()):
                note("anti", self.name, read, here)
            writes[element], self.array[at] = here, value

    f = rewritten(source, iterate)
    named = zip(f.__code__.co_varnames, arguments, strict=False)
    with np.errstate(all="ignore"):
        f(*(Spy(name, each) if np.ndim(each) else each for name, each in named))
    return found


def reported(profile, arrays):
    found = Counter()
    for each in profile["dependences"]:
        if each["variable"] in arrays:
            lines = each["source"]["line"], each["sink"]["line"]
            found[each["kind"], each["variable"], *lines, "".join(each["direction"])] += each[
                "count"
            ]
    return found
