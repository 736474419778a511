"""Seeded random bit programs and texts."""

import contextlib

from polyopt.base.errors import SpecError
from polyopt.dataflow.bits.algebra import (
    advance,
    fixed_point,
    lookahead,
    match_star,
    scan_thru,
    when,
)

NEAR = (1, 1, 1, 1, 2, 3, 7, 31, 63, 64)
FAR = (65, 100, 127, 128, 129, 256, 511, 512, 513, 1024, 1025, 1500, 2048, 3000)


def text(rng, length):
    """Stretches of noise, of one byte, and of nothing, so that carries run far and bodies rest."""
    parts = bytearray()
    while len(parts) < length:
        size, kind = rng.choice((1, 3, 20, 64, 200, 700, 2500)), rng.random()
        if kind < 0.3:
            parts += rng.randbytes(min(size, 200))
        else:
            parts += bytes([rng.choice((0, 0, 255, rng.randrange(256)))]) * size
    return bytes(parts[:length])


class Generator:
    def __init__(self, rng, basis, distances=NEAR * 3 + FAR):
        self.rng, self.distances = rng, distances
        self.basis = list(basis)
        self.fixed = [*basis, ~basis[0], basis[1] | basis[2], ~(basis[3] & basis[4])]

    def outputs(self, count, depth=2):
        rng = self.rng
        self.fixed += [lookahead(rng.choice(self.fixed), self.distance()) for _ in range(2)]
        for _ in range(count):
            self.fixed.append(self.stemming([rng.choice(self.fixed) & self.any()], depth, False))
        return [*self.fixed[-count:-1], ~self.fixed[-1]]

    def any(self):
        return self.rng.choice(self.fixed)

    def distance(self):
        return self.rng.choice(self.distances)

    def stemming(self, seeds, depth, monotone):
        """A stream whose marks all stem from those of the seeds."""
        pool = list(seeds)
        for _ in range(self.rng.randint(1, 4)):
            with contextlib.suppress(SpecError):  # a body that the rules do not allow
                pool.append(self.step(pool, depth, monotone))
        return pool[-1]

    def step(self, pool, depth, monotone):
        rng, marks, other = self.rng, pool[-1], self.rng.choice(pool)
        match rng.randrange(11 if depth else 7):
            case 0:
                return marks & self.any()
            case 1:
                return marks | other if monotone else marks ^ advance(other)
            case 2 | 3:
                return advance(marks, self.distance())
            case 4:
                return advance(marks, self.distance(), self.any())
            case 5:
                return match_star(marks, rng.choice([self.any(), other]))
            case 6:
                return scan_thru(marks, self.any() if monotone else rng.choice([self.any(), other]))
            case 7 | 8:
                results = when(
                    marks & self.any(),
                    lambda x: [self.stemming([x & other, x], depth - 1, monotone) for _ in "abc"],
                )
                return results[0] | results[2]
        grows = monotone or rng.random() < 0.6

        def turn(*values):
            moved = [advance(each & self.any()) for each in values]
            return [self.stemming(moved[::way], depth - 1, grows) for way in (1, -1)][: len(values)]

        return fixed_point([marks, other][: rng.randint(1, 2)], turn)[-1]
