"""Derives the formulas' constants, and prints their file: python -m tests.codegen.low.fitting

Each polynomial is the shortest whose weighted least-squares fit at Chebyshev's points is within its
tolerance. The weight turns its error into that of the whole function, in units of rounding.
"""

import mpmath
import numpy as np
from mpmath import mpf

HEAD = '''"""The formulas' constants, as `python -m tests.codegen.low.fitting` prints them."""

from fractions import Fraction
'''
POINTS = 60


def in_square(function):
    return lambda z: function(mpmath.sqrt(z))


def targets(is_double):
    """By name: the function, its interval, the weight and the tolerance."""
    log_series = in_square(lambda s: (2 * mpmath.atanh(s) - 2 * s) / s**3)
    turn = 0.7855**2
    return {
        "exp": (lambda x: (mpmath.expm1(x) - x) / x**2, (-0.347, 0.347), abs, 0.1),
        "exp2": (lambda x: (2**x - 1) / x, (-0.501, 0.501), abs, 0.15),
        "erf": (in_square(lambda x: mpmath.erf(x) / x - 1), (0, 1), lambda z: 1, 0.1),
        "log erfc": (
            lambda x: mpmath.log(mpmath.erfc(1 + x)),
            (0, 5 if is_double else 3),
            lambda x: max(mpmath.erfc(1 + x), 1e-14 if is_double else 1e-6),
            0.1,
        ),
        "log": (log_series, (0, 0.02945), lambda z: z / 2, 0.02),
        "wide log": (log_series, (0, 0.04), lambda z: z / 2, 0.1),
        "long log": (
            lambda z: (log_series(z) - mpf(2) / 3) / z,
            (0, 0.02945),
            lambda z: z * z / 2,
            1e-4,
        ),
        "sin": (in_square(lambda x: (mpmath.sin(x) - x) / x**3), (0, turn), abs, 0.1),
        "cos": (
            in_square(lambda x: (mpmath.cos(x) - 1 + x * x / 2) / x**4),
            (0, turn),
            lambda z: z * z,
            0.1,
        ),
        "atan": (in_square(lambda x: (mpmath.atan(x) - x) / x**3), (0, 0.25), abs, 0.1),
        "asin": (in_square(lambda x: (mpmath.asin(x) - x) / x**3), (0, 0.25), abs, 0.1),
    }


def fit(function, interval, weight, tolerance, kind):
    start, stop = map(mpf, interval)
    turns = (mpmath.cospi(mpf(2 * k + 1) / (2 * POINTS)) for k in range(POINTS))
    points = [start + (stop - start) * (1 + each) / 2 for each in turns]
    wanted = mpmath.matrix([function(x) * weight(x) for x in points])

    def solved(powers, values):
        basis = mpmath.matrix([[weight(x) * x**k for k in powers] for x in points])
        found = mpmath.lu_solve(basis.T * basis, basis.T * values)
        return found, basis

    for count in range(3, 30):
        found, basis = solved(range(count), wanted)
        if mpmath.norm(basis * found - wanted, mpmath.inf) < tolerance * np.finfo(kind).epsneg:
            break
    # Each is rounded in turn, and the later ones make up for that.
    coefficients = []
    for power in range(count):
        found, basis = solved(range(power, count), wanted)
        coefficients.append(float(kind(found[0])))
        wanted -= basis[:, 0] * coefficients[-1]
    return coefficients


@mpmath.workdps(120)
def text():
    lines = [HEAD]
    for name, value in {"PI": mpmath.pi, "LN2": mpmath.log(2), "LN10": mpmath.log(10)}.items():
        lines.append(f'{name} = Fraction("{mpmath.nstr(value, 50)}")')
    lines += ["", "# For float32 and for float64, from the constant term up.", "# fmt: off"]
    lines.append("POLYNOMIALS: dict[str, tuple[list[float], list[float]]] = {")
    for name in targets(True):
        lines.append(f'    "{name}": (')
        for kind in (np.float32, np.float64):
            found = list(map(repr, fit(*targets(kind is np.float64)[name], kind)))
            rows = (", ".join(found[at : at + 3]) for at in range(0, len(found), 3))
            lines.append("        [" + ",\n         ".join(rows) + "],")
        lines.append("    ),")
    return "\n".join([*lines, "}", "# fmt: on"])


if __name__ == "__main__":
    print(text())
