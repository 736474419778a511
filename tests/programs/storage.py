"""Gives a finished program other kinds of memory: shapes from the data, lists, and returned views.

They come last, as the mutations know only arrays. None has a form in C.
"""

import ast

from tests.programs.mutations import also_return
from tests.programs.sites import code, expression, has_slices, names, sites, substitute, text

_MAKERS = ("np.zeros", "np.ones", "np.full")


def vary_storage(writer):
    changes = [_reshaped, _reshaped, _as_lists, _as_lists, _scratch, _scratch, _log, _log, _view]
    for change in writer.rng.sample(changes, writer.pick(2, 3)):
        change(writer)


def _allocations(writer):
    found = (each for each in sites(writer.body) if isinstance(each.node, ast.Assign))
    calls = (each for each in found if isinstance(each.node.value, ast.Call))
    return [each for each in calls if text(each.node.value.func) in _MAKERS]


def _lengths(call):
    return call.args[0].elts if isinstance(call.args[0], ast.Tuple) else call.args[:1]


def _reshaped(writer):
    """A local array is no smaller, by an amount that is not affine in the sizes."""
    for site in _allocations(writer):
        old = writer.rng.choice(_lengths(site.node.value))
        more = writer.pick("p[0]", "n * m % 3", *site.indices[-1:] * 2)
        substitute(site.node, old, expression(f"{text(old)} + {more}"))


def _as_lists(writer):
    for site in _allocations(writer):
        call, name = site.node.value, text(site.node.targets[0])
        parts = [each for node in writer.body for each in ast.walk(node)]
        uses = [
            each for each in parts if isinstance(each, ast.Subscript) and text(each.value) == name
        ]
        mentions = sum(isinstance(each, ast.Name) and each.id == name for each in parts)
        if has_slices(*uses) or mentions > len(uses) + 1:
            continue
        fill = text(call.args[1]) if "full" in text(call.func) else int("ones" in text(call.func))
        *outer, last = map(text, _lengths(call))
        made = f"[{writer.pick(fill, f'T({fill})')}] * ({last})"
        for length in outer[::-1]:
            made = f"[{made} for _ in range({length})]"
        site.node.value = expression(made)
        for use in (each for each in uses if isinstance(each.slice, ast.Tuple)):
            *rows, use.slice = use.slice.elts
            for row in rows:
                use.value = ast.Subscript(use.value, row, ast.Load())


def _inner_site(writer):
    found = [each for each in sites(writer.body) if each.indices and each.loops]
    return writer.rng.choice(found) if found else None


def _scratch(writer):
    """Each iteration has an array or a list of its own length."""
    if site := _inner_site(writer):
        name, index = writer.fresh("work"), writer.index(site)
        length = writer.pick(f"{index} + 1", f"p[{index}] + 1", f"{index} % 3 + 1", "n * m % 4 + 1")
        item = writer.pick(f"s[q] + {writer.datum(site)}", "s[q]")
        made = writer.pick(
            f"{name} = np.ones({length}, T)\nfor q in range(len({name}) - 1): {name}[q] = {item}",
            f"{name} = [{item} for q in range({length})]",
            f"{name} = [s[0]] + [{item} for q in range({length}) if s[q] > 0]",
        )
        used = writer.pick(f"{name}[-1]", f"{name}[0]", f"max({name})", f"{name}[len({name}) // 2]")
        site.before(code(f"{made}\n{writer.place(site)} = {used}"))


def _log(writer):
    """A list grows in the loops, whose order it so records."""
    if site := _inner_site(writer):
        name, value = writer.fresh("log"), writer.value(site)
        is_pair = writer.chance(0.4)
        item = f"({writer.index(site)}, {value})" if is_pair else value
        step = f"{name}.append({item})"
        if writer.chance(0.3):
            taken = f"{name}.pop(){'[1]' * is_pair}"
            step += f"\nif {writer.test(site)}: {writer.place(site)} = {taken}"
        elif writer.chance(0.6):
            step = f"if {writer.test(site)}: {step}"
        site.before(code(step))
        writer.body[:0] = code(f"{name} = [{'(0, s[0])' if is_pair else 's[0]'}]")
        also_return(writer, writer.pick(name, f"{name}[::-1]", f"np.array({name})"))


def _view(writer):
    shapes = {text(s.node.targets[0]): s.node.value for s in _allocations(writer) if not s.parent}
    ranks = {name: len(_lengths(call)) for name, call in shapes.items()}
    ranks |= dict.fromkeys(sorted(names(*writer.body) & {"t", "u"}), 2) | {"z": 1}
    name = writer.rng.choice(sorted(ranks))
    views = ["[1:]", "[::-2]", "[:p[0]]", *[".T", "[:, :m]", "[-1]"] * (ranks[name] > 1)]
    also_return(writer, name + writer.rng.choice(views))
