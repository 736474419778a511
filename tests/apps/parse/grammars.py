"""Seeded random grammars, and what they derive, worked out from the rules as they are written."""

import functools
import itertools
import math
import random

WORDS = "ab"
_TOO_MANY = 10**30


def random_rules(seed, acyclic=False):
    """Weights by (left, right). Capitals are nonterminals, and S is the start."""
    rng = random.Random(seed)
    rules = {}
    for left in "SABC"[: 2 + seed % 3]:
        symbols = "SABC"[: 2 + seed % 3] + WORDS
        rights = {rng.choice(WORDS)}
        for _ in range(rng.randint(1, 3)):
            length = rng.choice([2, 2, 3, 4] if acyclic else [0, 1, 1, 2, 2, 3, 4])
            rights.add("".join(rng.choices(symbols, k=length)))
        shares = {right: rng.randint(1, 4) + 3 * right.islower() for right in sorted(rights)}
        rules |= {(left, right): share / sum(shares.values()) for right, share in shares.items()}
    return rules


def as_text(rules):
    return "\n".join(
        f"{left} -> {' '.join(s if s.isupper() else repr(s) for s in right)} [{weight}]"
        for (left, right), weight in rules.items()
    )


def sentences(longest):
    return ["".join(s) for n in range(longest + 1) for s in itertools.product(WORDS, repeat=n)]


def oracle(rules, mode):
    """A function of a symbol and a string, which tries every way to cut the string for each rule.

    Rules that hand the whole string on are iterated until nothing changes.
    """
    combine = max if mode == "best" else sum
    symbols = {left for left, _ in rules}

    @functools.cache
    def solved(text):
        def value(symbol, piece):
            if symbol.islower():
                return int(symbol == piece)
            return (values if piece == text else solved(piece))[symbol]

        def ways(right, rest):
            if not right:
                return int(not rest)
            cuts = range(len(rest) + 1)
            heads = [(value(right[0], rest[:k]), k) for k in cuts]
            return combine([0, *(head * ways(right[1:], rest[k:]) for head, k in heads if head)])

        values = dict.fromkeys(symbols, 0)
        for step in range(2000):
            before, fresh = values, dict.fromkeys(symbols, 0)
            for (left, right), weight in rules.items():
                term = ways(right, text) * (1 if mode == "count" else weight)
                fresh[left] = min(combine([fresh[left], term]), _TOO_MANY)
            if mode == "count" and step > len(symbols):  # only a cycle is still growing
                fresh = {s: _TOO_MANY if fresh[s] != before[s] else fresh[s] for s in symbols}
            values = fresh
            if all(
                abs(values[s] - before[s]) <= 1e-13 * values[s] * (mode == "inside")
                for s in symbols
            ):
                break
        return values

    def result(text):
        total = solved(text)["S"]
        if mode == "count":
            return math.inf if total == _TOO_MANY else total
        return math.log(total) if total else -math.inf

    return result


def weigh(tree, rules):
    """The log weight of a bracketed tree, and its leaves. It may only use the given rules."""
    total, leaves, stack = 0.0, "", [""]
    for character in tree.replace(" ", ""):
        if character == "(":
            stack.append("")
        elif character == ")":
            node = stack.pop()
            total += math.log(rules[node[0], node[1:]])
            stack[-1] += node[0]
        else:
            stack[-1] += character
            leaves += character * character.islower()
    assert stack == ["S"]
    return total, leaves
