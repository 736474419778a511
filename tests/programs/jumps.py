"""Last changes to a program, which only Python has: jumps, other loops, generators and swaps."""

import ast

from tests.programs.sites import code, elements, expression, names, sites, text


def rephrase(writer):
    """Loops may no longer be over `range` afterwards, which other changes assume."""
    for change in sorted(writer.rng.sample(_CHANGES, writer.pick(1, 2, 2)), key=_CHANGES.index):
        if found := [each for each in sites(writer.body) if each.loops]:
            change(writer, writer.rng.choice(found))


def _bounds(loop):
    """Start, stop and step, as text."""
    bounds = [text(each) for each in loop.iter.args]
    return (*["0"] * (len(bounds) == 1), *bounds, "1")[:3]


def _leave(writer, site):
    jump = writer.pick("break", "break", "break", "return", f"raise KeyError({writer.index(site)})")
    test = writer.pick(
        writer.test(site), f"({writer.data_test(site)}) and {writer.index(site)} > 2"
    )
    writer.pick(site.before, site.after)(code(f"if {test}: {jump}"))
    own = site.loops[0]
    if jump == "break" and writer.chance(0.5):
        own.node.orelse = code(f"{writer.place(own)} += 1")
    if jump == "break" and writer.chance(0.3):
        own.before(code(f"{own.node.target.id} = 0"))
        own.after(code(f"{writer.place(own)} += {own.node.target.id}"))


def _swap(writer, site):
    own = writer.pick(site.loops[-1], site.loops[-1], site.loops[0])
    used = names(own.node)
    first, second = next((p for p in ("tu", "vz", "wu", "sz") if used & set(p)), "vz")
    line = writer.pick(*[f"{first}, {second} = {second}, {first}"] * 3, f"{first} = {first}.copy()")
    own.node.body += code(writer.pick(line, line, f"if {writer.test(own)}: {line}"))


def _again(writer, site):
    own, turn = writer.rng.choice(site.loops), writer.fresh("turn")
    [loop] = code(f"while {turn} < {writer.pick('2', 'p[0]')}: {turn} += 1")
    loop.body.append(own.node)
    own.block[own.at : own.at + 1] = [*code(f"{turn} = 0"), loop]


def _generator(writer, site):
    """In place of a loop of one update, if there is one."""
    for own in sites(writer.body):
        match own.node:
            case ast.For(ast.Name(index), over, [ast.AugAssign(place, ast.Add(), term)], []) if (
                index not in names(place)
                and not names(term) & {text(getattr(place, "value", place))}
            ):
                terms = f"{text(term)} for {index} in {text(over)}"
                how = writer.pick("sum({})", "sum([{}])", "max(({}), default=0)", "any({})")
                own.block[own.at] = code(f"{text(place)} += {how.format(terms)}")[0]
                return
    place, index = writer.place(site), writer.index(site)
    terms = f"w[{index}, q] + s[q] for q in range({index} + 1)"
    terms += writer.pick("", "", " for _ in range(2)", " if q == 0 or s[q] > 1")
    site.before(code(f"{place} += {writer.pick('min', 'max', 'sum', 'all')}({terms})"))


def _other_loop(writer, site):
    own = writer.rng.choice(site.loops)
    loop, inner = own.node, own.node.body[0]
    (start, stop, step), index, over = _bounds(loop), loop.target.id, text(loop.iter)
    is_pair = isinstance(inner, ast.For) and len(loop.body) == 1 and not inner.orelse
    if is_pair and index not in names(inner.iter) and not elements(inner.iter):
        head = f"{index}, {inner.target.id} in itertools.product({over}, {text(inner.iter)})"
        loop.body = inner.body
    elif writer.chance(0.4):
        count, sign = writer.fresh("count"), ">" if step.startswith("-") else "<"
        first, new = code(f"{count} = {start}\nwhile {count} {sign} {stop}: pass")
        new.body = code(f"{index} = {count}\n{count} += {step}") + loop.body
        new.orelse = loop.orelse
        own.block[own.at : own.at + 1] = [first, new]
        return
    else:
        factor = writer.pick("(m % 2 + 1)", "(p[0] + 1)")
        head = writer.pick(
            f"{index} in range({start}, {stop}, ({step}) * {factor})",
            f"{index}, _ in zip({over}, {writer.pick('s', 'y', 'w.flat', 'range(m)')})",
            f"_, {index} in enumerate({over})",
        )
    [new] = code(f"for {head}: pass")
    loop.target, loop.iter = new.target, expression(text(new.iter))


_CHANGES = [_leave, _swap, _generator, _again, _other_loop]
