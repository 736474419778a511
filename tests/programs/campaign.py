"""What a worker does with one seed."""

import gc

from tests.programs.generator import generate
from tests.programs.shrinking import shrink
from tests.programs.trials import Mismatch, Unfit


def verdict(check, program):
    """What became of the program, and for a failure, the error."""
    try:
        return f"agreed {check(program)}", None
    except Unfit as reason:
        return f"unfit: {reason}", None
    except Mismatch as error:
        return f"FAILED in {error.culprit}", error
    except Exception as error:
        return f"FAILED with {type(error).__name__}", error


def report(check, seed):
    said, error = verdict(check, program := generate(seed))
    if error is None:
        return said, None
    small = shrink(program, lambda simpler: verdict(check, simpler)[0] == said)
    return said, f"{small}\n# {verdict(check, small)[1] or error!r}\n"


def collect_seldom():
    """The collector would otherwise keep going over all the imported modules."""
    gc.freeze()
    gc.set_threshold(50_000)
