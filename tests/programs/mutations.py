"""The changes that people make to a textbook program. Each takes a writer and a site in a loop."""

import ast
import copy

from tests.programs.families import extremum
from tests.programs.sites import (
    INDICES,
    code,
    elements,
    expression,
    has_slices,
    is_allocation,
    names,
    sites,
    substitute,
    targets,
    text,
)

MUTATIONS = []
COMPUTED = "np.int64(min(abs("  # what shows that a program has been through `compute`


def mutation(weight):
    def register(change):
        MUTATIONS.extend([change] * weight)
        return change

    return register


def mutate(writer):
    """Small statements far inside the loops are the likeliest to change."""
    found = [each for each in sites(writer.body) if each.loops and _is_ordinary(each.node)]
    if found:
        weights = [len(each.loops) ** 2 / max(_size(each.node) - 2, 1) for each in found]
        writer.rng.choice(MUTATIONS)(writer, *writer.rng.choices(found, weights))


def compute(writer):
    """Passes a value through functions that are exact on small whole numbers. Not for C."""
    if found := [each for each in sites(writer.body) if each.loops and _reads(each.node)]:
        site = writer.rng.choice(found)
        old = writer.rng.choice(_reads(site.node))
        a, b = (f"{COMPUTED}{each}), 5))" for each in (text(old), writer.datum(site)))
        new = writer.pick(
            f"np.log2(np.exp2({a}))",
            f"np.rint(4 * np.sin({a}) + np.exp({b}))",
            f"np.logaddexp(-np.inf, {a})",
            f"np.float64({a}) ** {writer.pick('3', '5', b, f'np.float64({b})')}",
            f"np.float32({a} * {a}) ** 1.5",
            f"({b} - 3) {writer.pick('//', '%')} ({a} + 1)",
        )
        substitute(site.node, old, expression(f"T({new})"))


def _size(*statements):
    return sum(1 for _ in sites(list(statements)))


def _is_ordinary(node):
    is_index = isinstance(node, ast.Assign) and text(node.targets[0]) in INDICES
    return not (is_index or is_allocation(node) or isinstance(node, ast.Continue))


def _if(test, then, otherwise=()):
    return ast.If(expression(test), list(then), list(otherwise))


def _reads(node):
    """The elements that a simple statement reads, other than in subscripts."""
    if not isinstance(node, ast.Assign | ast.AugAssign):
        return []
    inner = [each for outer in elements(node.value) for each in elements(outer.slice)]
    return [each for each in elements(node.value) if each not in inner]


def also_return(writer, name):
    last = writer.body[-1]
    if not isinstance(last, ast.Return):
        return writer.body.extend(code(f"return {name}"))
    old = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
    last.value = ast.Tuple([*old, expression(name)], ast.Load())
    return None


def _outliving(writer, site, name, start):
    """Starts a scalar before one of the loops, and uses it after that loop."""
    loop = writer.pick(site.loops[-1], writer.rng.choice(site.loops))
    loop.before(code(f"{name} = {start}"))
    if loop.parent:
        loop.after(code(f"{writer.place(loop)} = {name}"))
    else:
        also_return(writer, name)


def _branched(writer, site, statements, depth):
    """The statements under a test, and perhaps something much like them otherwise."""
    defines = any(
        isinstance(each, ast.Name) and each.id not in site.scalars for each in targets(*statements)
    )
    sides = [statements]
    if defines or (writer.chance(0.45) and _size(*statements) < 4):
        sides.append(_varied(writer, site, copy.deepcopy(statements)))
    for at, side in enumerate(sides):
        if writer.chance(0.25):
            sides[at] = side = [*side, *_looked_at(writer, site, side)]
        if depth and _size(*side) < 4 and writer.chance(0.25):
            sides[at] = [_branched(writer, site, side, depth - 1)]
    return _if(writer.test(site), *sides)


def _varied(writer, site, statements):
    reads = [each for node in statements for each in _reads(node)]
    if reads and writer.chance(0.6):
        old, new = writer.rng.choice(reads), expression(writer.operand(site))
        for node in statements:
            substitute(node, old, new)
    return statements


def _looked_at(writer, site, statements):
    """Keeps a copy of what the statements have just set."""
    known = [each for each in targets(*statements) if site.knows(each) and "-" not in text(each)]
    return code(f"{writer.place(site)} = {text(writer.rng.choice(known))}") if known else []


@mutation(4)
def branch(writer, site):
    at = site.at
    count = 2 if writer.chance(0.25) and all(map(_is_ordinary, site.block[at : at + 2])) else 1
    site.block[at : at + count] = [_branched(writer, site, site.block[at : at + count], 2)]


@mutation(4)
def watch(writer, site):
    """Guards a statement with a test of what it changes, seen from another angle."""
    is_whole = site.parent and isinstance(site.parent.node, ast.If) and len(site.block) < 3
    site = site.parent if is_whole else site
    changed = [each for each in targets(site.node) if site.knows(each)]
    if len(changed) == len(targets(site.node)):
        test = f"{writer.alias(site, changed)} {writer.pick('<', '>')} {writer.pick(0, 1, 2)}"
        site.block[site.at] = _if(test, [site.node])


@mutation(3)
def special_case(writer, site):
    """A little bookkeeping, under a test of the data and one of the place."""
    target = f"{writer.pick('v', 'z')}[{writer.pick(site.indices[0], site.indices[0], '0')}]"
    update, look = f"{target} += {writer.datum(site)}", f"{writer.place(site)} = {target}"
    other = f"{writer.place(site)} = {writer.pick('0', writer.operand(site))}"
    steps = [[update], [update, look], [update, look], [look, update], [other], [other], []]
    sides = [code("\n".join(writer.rng.choice(each))) for each in (steps[:-1], steps)]
    outer, inner = [writer.data_test(site), writer.affine_test(site)][:: writer.pick(1, 1, -1)]
    writer.pick(site.before, site.after)([_if(outer, [_if(inner, *sides)])])


@mutation(1)
def skip(writer, site):
    site.before([_if(writer.test(site), code("continue"))])


@mutation(1)
def look(writer, site):
    site.after(_looked_at(writer, site, [site.node]))


@mutation(2)
def temporary(writer, site):
    """Names a value, perhaps above the branches or the loop that it is used in."""
    if reads := _reads(site.node):
        whole = reads[0] if has_slices(site.node) else site.node.value
        old, name = writer.pick(whole, writer.rng.choice(reads)), writer.fresh("a", "b")
        above = [each for each in site.ancestors if each.knows(old) and "-" not in text(old)]
        home = writer.rng.choice([site, *above])
        substitute(site.node, old, expression(name))
        home.before(code(f"{name} = {text(old)}"))
        for other in sites(home.block[home.at :]):
            for each in _reads(other.node):
                if text(each) == text(old) and writer.chance(0.7):
                    substitute(other.node, each, expression(name))


@mutation(3)
def chosen_operands(writer, site):
    """A branch picks what a statement works on, as at the edge of a ring."""
    reads, usual, special = _reads(site.node), [], []
    for old in writer.rng.sample(reads, min(len(reads), writer.pick(1, 2, 2))):
        name = writer.fresh("left", "right")
        substitute(site.node, old, expression(name))
        usual += code(f"{name} = {text(old)}")
        special += code(f"{name} = {writer.pick(text(old), writer.datum(site), 's[0]', '0')}")
    if usual:
        test = writer.affine_test(site) if writer.chance(0.75) else writer.test(site)
        overrides = [*usual, _if(test, special)]
        site.before(overrides if writer.chance(0.25) else [_if(test, special, usual)])


@mutation(3)
def remember(writer, site):
    """A scalar that is read in the next iteration, or after the loop."""
    name, value = writer.fresh("last", "seen"), writer.value(site)
    keep = code(f"{name} = {value}")
    if (reads := [each for each in _reads(site.node) if text(each) == value]) and writer.chance(
        0.7
    ):
        substitute(site.node, reads[0], expression(name))
    if writer.chance(0.3):
        site.before(code(f"{writer.place(site)} = {writer.datum(site)} - {name}"))
    site.before([_if(writer.test(site), keep)] if writer.chance(0.25) else keep)
    _outliving(writer, site, name, writer.pick("0", "s[0]"))
    if writer.chance(0.4):
        inside = sites([site.node], site.indices, (*site.scalars, name), site.parent)
        tally(writer, writer.pick(site, *(e for e in inside if e.node is not site.node)), name)


@mutation(3)
def tally(writer, site, centre=None):
    """One more reduction, into a scalar or an element. It may be of a moment about a centre."""
    term, lines = writer.value(site), []
    if centre or writer.chance(0.25):
        name, centre = writer.fresh("e", "gap"), centre or writer.operand(site)
        lines.append(f"{name} = {writer.datum(site)} - {centre}")
        term = " * ".join([name] * writer.pick(1, 2, 3))
    target = writer.fresh("tally", "sum_")
    is_scalar = writer.chance(0.55)
    if not is_scalar:
        target = f"{writer.pick('v', 'z')}[{writer.pick(site.indices[0], writer.index(site), '0')}]"
    notes = [f"note[0, {writer.pick('0', site.indices[0])}] = {writer.index(site)}"]
    lines.append(
        writer.pick(
            *[f"{target} {writer.pick('+', '+', '-')}= {term}"] * 4,
            extremum(writer.rng, target, term),
            extremum(writer.rng, target, term, notes),
        )
    )
    statements = code("\n".join(lines))
    if writer.chance(0.5):
        statements = [_if(writer.test(site), statements)]
    writer.pick(site.before, site.after)(statements)
    if is_scalar:
        _outliving(writer, site, target, writer.pick("0", "0", "s[1]"))


@mutation(2)
def marks(writer, site):
    """A local array that the loop writes to, and a later one reads."""
    name, index, top = writer.fresh("keep", "mark"), writer.index(site), site.loops[-1]
    store = code(f"{name}[{index}] = {writer.pick('0', '0', '2', writer.value(site))}")
    test = writer.pick(writer.test, writer.mixed_test)(site)
    site.after([_if(test, store)] if writer.chance(0.8) else store)
    top = [top, *top.ancestors][-1]
    top.before(code(f"{name} = np.{writer.pick('ones', 'ones', 'zeros')}(n + m + 4, T)"))
    bounds = writer.pick("n", "1, n", "1, n", "n - 1", "2, n + m")
    use = writer.pick(f"z[i] += {name}[i]", f"z[0] += {name}[i]", f"v[i] = {name}[i + 1]")
    top.after(code(f"for i in range({bounds}): {use}"))


@mutation(1)
def flag(writer, site):
    """A condition gets a name, or is noted for later."""
    name, tests = writer.fresh("ok", "found"), [site, *site.ancestors]
    test = next((each for each in tests if isinstance(each.node, ast.If)), None)
    if test and writer.chance(0.6):
        test.before(code(f"{name} = {text(test.node.test)}"))
        test.node.test = expression(name)
    else:
        site.before([_if(writer.test(site), code(f"{name} = True"))])
        _outliving(writer, site, name, "False")


@mutation(1)
def choice(writer, site):
    if reads := _reads(site.node):
        old = writer.rng.choice(reads)
        new = f"{text(old)} if {writer.test(site)} else {writer.pick('0', writer.operand(site))}"
        substitute(site.node, old, expression(new))


@mutation(3)
def reshape_loop(writer, site):
    """Another direction, step, range or order, which need not compute the same thing."""
    own = writer.rng.choice(site.loops)
    loop, bounds = own.node, [text(each) for each in own.node.iter.args]
    inner = loop.body[0]
    if len(loop.body) == 1 and isinstance(inner, ast.For) and writer.chance(0.4):
        if loop.target.id not in names(inner.iter):
            loop.target, inner.target = inner.target, loop.target
            loop.iter, inner.iter = inner.iter, loop.iter
    elif len(bounds) < 3:
        start, stop = ["0", *bounds][-2:]
        outer = writer.index(own) if own.indices else start
        ranges = [f"{stop} - 1, {start} - 1, -1"] * 2 + [f"{start}, {stop}, 2"]
        ranges += [f"max({start}, {outer}), {stop}", f"{start}, min({stop}, {outer} + 3)"]
        loop.iter = expression(f"range({writer.rng.choice(ranges)})")


@mutation(1)
def repeat(writer, site):
    """A statement or a whole loop, once more with a small change."""
    own = writer.pick(site, site, site.loops[0])
    own.after(_varied(writer, own, [copy.deepcopy(own.node)]))
