"""Times the commands that read one large cached file, in this checkout and in another.

python -m benchmarks.reading TEXT WORDS OTHER_CHECKOUT
"""

import os
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 5


def timed(checkout: Path, arguments: list[str]) -> tuple[float, float]:
    """The wall time and the processor time, in milliseconds."""
    command = [sys.executable, "-m", "polyopt", *arguments]
    began, before = time.perf_counter(), os.times()
    subprocess.run(command, cwd=checkout, stdout=subprocess.DEVNULL, check=False)
    used = sum(os.times()[2:4]) - sum(before[2:4])
    return 1e3 * (time.perf_counter() - began), 1e3 * used


def main() -> None:
    text, words, other = (Path(each).resolve() for each in sys.argv[1:])
    checkouts = Path(__file__).parents[1], other
    print("| Command | Here, wall and CPU | There |\n| --- | --- | --- |")
    for line in (
        "grep -c @",
        "grep -c @ --threads 1",
        "grep -c [a-z]{12,}",
        "grep -n the",
        "grep -v the",
        "match -c -f WORDS",
        "u8u16",
        "base64",
    ):
        arguments = [str(words) if each == "WORDS" else each for each in line.split()]
        rounds = [[timed(x, [*arguments, str(text)]) for x in checkouts] for _ in range(ROUNDS)]
        best = ("{:.0f} ms, {:.0f} ms".format(*min(each)) for each in zip(*rounds, strict=True))
        print(f"| `{line}` | {' | '.join(best)} |", flush=True)


if __name__ == "__main__":
    main()
