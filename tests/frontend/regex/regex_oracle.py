"""Random trees and texts, and the meaning of a tree as sets of positions in one line."""

from polyopt.frontend.regex import ranges
from polyopt.frontend.regex.tree import Anchor, Byte, Chain, Chars, Choice, Look, Repeat

LETTERS = "aabbc é中😀"
MALFORMED = [b"\x80", b"\xc3", b"\xe4\xb8", b"\xf0\x9f\x98", b"\xc0\xaf", b"\xed\xa0\x80", b"\xff"]
SETS = [*LETTERS, "ab", "abc", "aé", "éж", "é中", "b😀", "a \n"]


def matches(tree, line):
    """Stray bytes decode to surrogates, which no class has."""
    text = line.decode("utf-8", "surrogateescape")
    return bool(ends(tree, text, set(range(len(text) + 1))))


def ends(tree, text, starts):
    if not starts:
        return starts
    match tree:
        case Chars(members):
            inside = (at for at in starts if at < len(text))
            return {at + 1 for at in inside if ranges.contains(members, ord(text[at]))}
        case Byte(value):
            return {at + 1 for at in starts if text[at : at + 1] == chr(0xDC00 + value)}
        case Anchor(end):
            return starts & {len(text) if end else 0}
        case Chain(parts):
            for part in parts:
                starts = ends(part, text, starts)
            return starts
        case Choice(options):
            return set().union(*(ends(each, text, starts) for each in options))
        case Repeat(body, least, most):
            for _ in range(least):
                starts = ends(body, text, starts)
            reached = set(starts)
            for _ in range(len(text) if most is None else most - least):
                starts = ends(body, text, starts) - reached
                reached |= starts
            return reached
        case Look(body, True, negated):
            return {at for at in starts if bool(ends(body, text, {at})) != negated}
        case Look(body, False, negated):
            after = ends(body, text, set(range(len(text) + 1)))
            return starts - after if negated else starts & after


def random_tree(rng, depth, bounded=False):
    kind = rng.random() if depth else 0
    if kind < 0.15:
        return random_leaf(rng)
    if kind < 0.65:
        parts = [random_tree(rng, depth - 1, bounded) for _ in range(rng.randint(2, 4))]
        return Chain(tuple(parts)) if kind < 0.5 else Choice((*parts[1:], Chain(tuple(parts[:2]))))
    if kind < 0.9:
        small = bounded or depth > 2
        least = rng.choice([0, 0, 1, 2] if small else [0, 0, 0, 1, 1, 2, 3, 9, 21])
        more = rng.choice([0, 1] if bounded else [None, None, 0, 1] if small else [None, 0, 2, 23])
        most = None if more is None else least + more
        return Repeat(random_tree(rng, depth - 1, bounded), least, most)
    ahead = rng.random() < 0.5
    return Look(random_tree(rng, min(depth - 1, 2), ahead), ahead, rng.random() < 0.5)


def random_leaf(rng):
    kind = rng.random()
    if kind < 0.06:
        return Anchor(rng.random() < 0.5)
    if kind < 0.09:
        return Byte(rng.choice(b"\x80\xb8\xc3\xa9"))
    members = ranges.of(rng.choice(SETS))
    return Chars(ranges.complement(members) if kind < 0.3 else members)


def sample(rng, tree):
    """Text that the tree matches or, by an assertion or a count, nearly does."""
    match tree:
        case Chars(members):
            fitting = [each for each in LETTERS + "ж" if ranges.contains(members, ord(each))]
            return rng.choice(fitting).encode()
        case Byte(value):
            return bytes([value])
        case Chain(parts):
            return b"".join(sample(rng, each) for each in parts)
        case Choice(options):
            return sample(rng, rng.choice(options))
        case Repeat(body, least, most):
            top = least + 3 if most is None else most
            count = rng.choice([least, top] * 3 + [least - 1, top + 1, rng.randint(least, top)])
            return b"".join(sample(rng, body) for _ in range(count))
    return b""


def random_lines(rng, trees, count):
    pieces = [each.encode() for each in LETTERS] * 2 + MALFORMED

    def noise(most):
        return b"".join(rng.choices(pieces, k=rng.randint(0, most)))

    lines = []
    for _ in range(count):
        line = sample(rng, rng.choice(trees))[:300]
        if rng.random() < 0.4:
            at = rng.randint(0, len(line))
            line = line[:at] + noise(1) + line[at + rng.randint(0, 2) :]
        lines.append(noise(3) + line + noise(3) if rng.random() < 0.5 else line)
    return lines
