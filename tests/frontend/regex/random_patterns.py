"""Seeded random patterns, and texts that they have a fair chance of matching.

By default a pattern means the same to `grep -E` and to Python's `re`, over these alphabets.
"""

ASCII = "aab c"
UNICODE = "aab cé中😀"  # characters of each length in UTF-8
STRAYS = (b"\x80", b"\xc3", b"\xe4\xb8", b"\xf0\x9f\x98", b"\xff", b"\xc0\xaf", b"\xed\xa0\x80")


def random_pattern(rng, alphabet=ASCII, depth=3, *, anchors=True, looks=False, lazy=False):
    """`looks` and `lazy` add syntax that `re` has and GNU grep lacks."""

    def character():
        kind = rng.random()
        if kind < 0.65:
            return rng.choice(alphabet)
        if kind < 0.85:
            members = "".join(rng.sample(alphabet, rng.randint(1, 3)))
            return f"[{rng.choice(['', '^'])}{rng.choice(['', '', 'a-c'])}{members}]"
        return rng.choice([".", ".", r"\w", r"\W", r"\s", r"\S"])

    def quantifier():
        least = rng.randint(0, 3)
        counted = [f"{{{least}}}", f"{{{least},}}", f"{{{least},{least + rng.randint(0, 3)}}}"]
        return rng.choice(["*", "+", "?", "*", "+", *counted]) + "?" * (lazy and rng.random() < 0.5)

    def look(nested):
        body = "".join(character() for _ in range(rng.randint(1, 3)))
        if nested and rng.random() < 0.3:
            body = rng.choice([look(False) + body, body + look(False), f"^{body}", f"{body}$"])
        return f"(?{rng.choice(['=', '!', '<=', '<!'])}{body})"

    def piece(depth):
        kind = rng.random()
        if anchors and kind < 0.08:
            return rng.choice(["^", "$", r"\b", r"\b"])
        if looks and kind > 0.88:
            return look(True)
        atom = f"({choice(depth - 1)})" if depth and rng.random() < 0.3 else character()
        return atom + quantifier() if rng.random() < 0.4 else atom

    def choice(depth):
        branches = rng.choice([1, 1, 2, 3])
        lengths = (rng.choice([1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 0]) for _ in range(branches))
        return "|".join("".join(piece(depth) for _ in range(length)) for length in lengths)

    return choice(depth)


def random_text(rng, alphabet=ASCII, lines=20, longest=20, *, strays=False):
    """Whole lines in UTF-8, with runs of one character and, if asked, malformed bytes."""

    def run():
        if strays and rng.random() < 0.1:
            return [rng.choice(STRAYS)]
        return [rng.choice(alphabet).encode()] * rng.choice([1, 1, 1, 1, 2, 3, 1 + longest // 4])

    def line():
        length, characters = rng.randint(0, longest), []
        while len(characters) < length:
            characters += run()
        return b"".join(characters[:length]) + b"\n"

    return b"".join(line() for _ in range(lines))
