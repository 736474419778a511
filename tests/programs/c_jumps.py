"""Last changes to a program in C: loops that are left early, or that the data end."""

import ast

from tests.programs.sites import code, is_allocation, sites, text


def jump(writer):
    """One or two of them, anywhere."""
    for _ in range(writer.pick(1, 1, 2)):
        found = [each for each in sites(writer.body) if _may_change(each.node)]
        changes = (_break, _break, _return, _search, _count_down, _repeat)
        writer.pick(*changes)(writer, writer.rng.choice(found))


def _may_change(node):
    return not (is_allocation(node) or isinstance(node, ast.Return | ast.Continue | ast.Break))


def _seldom(writer, site):
    return writer.pick(writer.test(site), f"({writer.test(site)}) and {writer.datum(site)} == 5")


def _break(writer, site):
    if not site.loops:
        return _repeat(writer, site)
    note = writer.pick("", f"{writer.place(site)} = {writer.value(site)}; ")
    return site.before(code(f"if {_seldom(writer, site)}: {note}break"))


def _return(writer, site):
    if isinstance(writer.body[-1], ast.Return):
        return _break(writer, site)
    return site.before(code(f"if {_seldom(writer, site)}: return"))


def _search(writer, site):
    wanted, place = writer.operand(site), writer.place(site)
    loop = writer.pick(
        f"while count < m and s[count] != {wanted}: count += 1",
        f"while True:\n if count >= m or s[count] > {wanted}: break\n count += 1",
    )
    site.before(code(f"count = 0\n{loop}\n{place} += count"))


def _count_down(writer, site):
    left, place = writer.fresh("left"), writer.place(site)
    start = f"{left} = min({writer.datum(site)}, 5)"
    site.before(code(f"{start}\nwhile {left} > 1:\n {left} -= 2\n {place} += {left}"))


def _repeat(writer, site):
    """A statement, or the loop around it, goes into a `while`."""
    site, turns = writer.pick(site, *site.loops), writer.fresh("turns")
    if "continue" in text(site.node) and not isinstance(site.node, ast.For):
        return
    test = writer.pick(f"{turns} < 2", f"{turns} < 3 and {writer.datum(site)} != {turns}")
    first, loop = code(f"{turns} = 0\nwhile {test}:\n {turns} += 1")
    loop.body.insert(writer.pick(0, 1), site.node)
    site.block[site.at : site.at + 1] = first, loop
