"""`polyopt grep` as a whole process, against ripgrep, GNU grep and Hyperscan."""

import argparse
import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import THREADS, milliseconds, print_table, seconds

EXPRESSIONS = [
    r"@",
    r"([0-9][0-9]?)/([0-9][0-9]?)/([0-9][0-9]([0-9][0-9])?)",
    r"([^ @]+)@([^ @]+)",
    r"([a-zA-Z][a-zA-Z0-9]*)://([^ /]+)(/[^ ]*)?|([^ @]+)@([^ @]+)",
    r"""["']|&quot;|&apos;|&#0*3[49];|&#x0*2[27];""",
    r"[A-Z][a-z]+ [A-Z][a-z]+",
    r"[a-z]{12,}",
    r"[a-q][^u-z]{13}x",
    r"\p{Lu}\p{Ll}{10,}",
    r"\b\w{5}\s+\w{5}\s+\w{5}\b",
]
PRINTING = ["the", "-n the", "-v the", "-n -C2 Holmes", "-o [A-Z][a-z]+", "--color=always Watson"]
# A pattern, what is repeated to make the run, and what ends it. Only ^ keeps a leading star.
STARS = [
    ("(a*)*b", "a", " b"),
    ("^(a*)*b", "a", "b"),
    ("^((a|bb)*)*c", "abb", "c"),
    ("^((ab)*c?)*d", "ababc", "d"),
    ("^(aa|aaa)*b", "a", "b"),
    ("a|a*b", "a", ""),
]

OURS = [sys.executable, "-m", "polyopt", "grep", f"--threads={THREADS}"]
BARE = [sys.executable, "-c", "import llvmlite.binding"]
ENVIRONMENT = {**os.environ, "LC_ALL": "C.UTF-8"}
MB = 10**6


def run(command, limit=None, keep=True):
    """A digest of the output. That goes down a pipe, as GNU grep stops early for /dev/null."""
    digest = hashlib.md5()
    prefix = ["timeout", str(limit)] if limit else []
    with subprocess.Popen([*prefix, *command], stdout=subprocess.PIPE, env=ENVIRONMENT) as process:
        while block := os.read(process.stdout.fileno(), 1 << 20):
            digest.update(block if keep else b"")
    if process.returncode not in (0, 1, 124):
        raise SystemExit(f"{command} failed")
    return None if process.returncode == 124 else digest.digest()


def race(commands, args, checked=True):
    """Median seconds by name, or None past the limit. A first run of each fills the caches."""
    answers, times = {}, {}
    for name, command in commands.items():
        limit = None if name.startswith("polyopt") else args.limit
        first = seconds(lambda n=name, c=command, t=limit: answers.update({n: run(c, t)}))
        if answers[name] is not None:
            times[name] = [first] if first > args.limit / 4 and limit else []
            if checked and answers[name] != next(iter(answers.values())):
                print(f"{name} gives another result for {command}", file=sys.stderr)
                if name != "GNU grep":  # its Unicode tables are the C library's
                    raise SystemExit(1)
    quick = [name for name, each in times.items() if not each]
    for _ in range(args.rounds):
        for name in quick:
            times[name].append(seconds(run, commands[name], None, False))
    return {name: statistics.median(times[name]) if name in times else None for name in commands}


def greps(args, *arguments, gnu_syntax="-E"):
    commands = {"polyopt": [*OURS, *arguments]}
    if args.ripgrep:
        commands["ripgrep"] = [args.ripgrep, "--no-config", "-uu", "--include-zero", *arguments]
    if args.gnu:
        commands["GNU grep"] = [args.gnu, gnu_syntax, *arguments]
    return commands


def cells(times, args):
    return [milliseconds(each) if each else f"over {args.limit} s" for each in times.values()]


def code(text):
    return f"`{text}`".replace("|", "\\|")


def counting(args):
    rows, gains = [], []
    for pattern in EXPRESSIONS:
        syntax = "-P" if r"\p" in pattern else "-E"
        times = race(greps(args, "-c", "-e", pattern, args.text, gnu_syntax=syntax), args)
        gains.append((times.get("ripgrep") or args.limit) / times["polyopt"])
        rows.append([code(pattern), *cells(times, args), f"{gains[-1]:.2f}" * bool(args.ripgrep)])
    print_table(["`-c` on 1 GB", *times, "ripgrep's time over ours"], rows)
    if args.ripgrep:
        print(f"Geometric mean {statistics.geometric_mean(gains):.2f}, least {min(gains):.2f}\n")


def printing(args):
    rows = []
    for flags in PRINTING:
        commands = greps(args, *flags.split(), args.text)
        commands.get("ripgrep", []).append("--encoding=none")  # or it drops the text's BOM
        times = race(commands, args, checked="color" not in flags)  # ripgrep's escapes differ
        rows.append([code(flags), *cells(times, args)])
    print_table(["Printing, on 1 GB", *times], rows)


def files(args):
    with open(args.text, "rb") as text:
        for at in range(20_000):
            path = args.scratch / "tree" / str(at % 200) / str(at)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(text.readlines(5_000)))
    rows = []
    for pattern in "@", EXPRESSIONS[5]:
        commands = greps(args, "-l", pattern, args.scratch / "tree")
        for name in commands.keys() - {"ripgrep"}:
            commands[name].append("-r")
        listed = {frozenset(subprocess.check_output(each).split()) for each in commands.values()}
        if len(listed) > 1:
            raise SystemExit(f"the lists of files differ for {pattern}")
        times = race(commands, args, checked=False)  # ripgrep's order varies
        rows.append([code(pattern), *cells(times, args)])
    print_table(["`-rl` on 20,000 files of 5 kB", *times], rows)


def spam(args):
    rules = args.data / "regex/spam-rules.txt"
    with open(args.text, "rb") as file:
        text = file.read(100 * MB) + file.readline()
    (path := args.scratch / "100m.txt").write_bytes(text)
    search = [*OURS, "-c", "-f", rules]
    compiling = seconds(run, [*search, os.devnull])
    modes = "auto", "sequential", "pipeline", "data-pipeline", "chunks"
    times = race({f"polyopt, {x}": [*search, path, f"--pipeline={x}"] for x in modes}, args)
    base = times["polyopt, sequential"]
    if scan := hyperscan_seconds(rules, text, int(subprocess.check_output([*search, path])), args):
        times["Hyperscan, the scan alone"] = scan
    rows = (
        [k, milliseconds(t), f"{len(text) / MB / t:.0f}", f"{base / t:.2f}"]
        for k, t in times.items()
    )
    print_table(["Spam rules on 100 MB", "time", "MB/s", "over sequential"], rows)
    print(f"The first search took {milliseconds(compiling)} to compile.\n")


def hyperscan_seconds(rules, text, expected, args):
    try:
        import hyperscan
    except ImportError:
        return None
    database, patterns = hyperscan.Database(), rules.read_bytes().splitlines()
    database.compile(patterns, flags=hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_UTF8)
    # It knows no lines, so for the check it gets those in which it ends a match, one by one.
    ends = []
    database.scan(text, lambda _id, _start, end, *_: ends.append(end))
    lines = 0
    for start in {text.rfind(b"\n", 0, end - 1) + 1 for end in ends}:
        hits = []
        database.scan(text[start : text.find(b"\n", start)], lambda *_, to=hits: to.append(1))
        lines += bool(hits)
    if lines != expected:  # its \w and \b are ASCII
        print(f"Hyperscan finds {lines:,} lines, and polyopt {expected:,}.\n")
    if abs(lines - expected) > expected / 50:
        raise SystemExit("Hyperscan disagrees with polyopt")
    return statistics.median(seconds(database.scan, text) for _ in range(args.rounds))


def start(args):
    with open(args.text, "rb") as text:
        (path := args.scratch / "small.txt").write_bytes(b"".join(text.readlines(20_000)))
    rows = []
    for flags in ["-c"], [], ["-o"]:
        run([*OURS, *flags, "the", path])
        for pattern in "Holmes", EXPRESSIONS[3], EXPRESSIONS[8], EXPRESSIONS[9]:
            times = [], [], []
            for at in range(args.rounds):
                command = [*OURS, *flags, f"{pattern}|{len(rows)}q{at}", path]
                for each, timed in zip(times, (BARE, command, command), strict=True):
                    each.append(seconds(run, timed))
            bare, *ours = map(statistics.median, times)
            shown = (f"{milliseconds(each)}, {each / bare:.1f} times" for each in ours)
            rows.append([code(" ".join([*flags, pattern])), milliseconds(bare), *shown])
    print_table(["On 20 kB", "importing llvmlite.binding", "new", "cached"], rows)


def pipe(args):
    run([*OURS, "-n", "@", args.text])
    peaks = []
    with (
        subprocess.Popen([*OURS, "-n", "@"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ours,
        subprocess.Popen(["wc", "-l"], stdin=ours.stdout, stdout=subprocess.PIPE) as lines,
    ):
        spent = 0.0
        for _ in range(10):
            spent += seconds(lambda: subprocess.run(["cat", args.text], stdout=ours.stdin))
            status = Path(f"/proc/{ours.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB)
        ours.stdin.close()
        if int(lines.stdout.read()) != 10 * int(
            subprocess.check_output([*OURS, "-c", "@", args.text])
        ):
            raise SystemExit("the pipe gives other lines than the file")
    row = ["`-n @`", milliseconds(spent), f"{peaks[0]:.0f} MB", f"{peaks[-1]:.0f} MB"]
    print_table(["A 10 GB pipe", "time", "peak memory after 1 GB", "after 10 GB"], [row])


def stars(args):
    rows, path = [], args.scratch / "run.txt"
    for pattern, unit, end in STARS:
        for flag in "-c", "-o":
            row = [code(f"{flag} {pattern}")]
            for size in 10 * MB, 20 * MB, 40 * MB:
                path.write_text(f"{unit * (size // len(unit))}{end}\n")
                times = race(greps(args, flag, pattern, path), args) if size == 10 * MB else {}
                times = times or race({"polyopt": [*OURS, flag, pattern, path]}, args)
                row += cells(times, args)
            rows.append(row)
    names = [f"{name}, 10 MB" for name in greps(args)]
    print_table(["One long run", *names, "polyopt, 20 MB", "polyopt, 40 MB"], rows)


PARTS = {each.__name__: each for each in (counting, spam, start, pipe, stars, printing, files)}


def benchmark_text(data, path):
    """The prose files, repeated to 1 GB and cut at the end of a line."""
    names = "sherlock", "subtitles-en", "subtitles-ru", "subtitles-zh"
    prose = b"".join((data / f"text/{name}.txt").read_bytes() for name in names)
    whole, rest = divmod(1000 * MB, len(prose))
    with path.open("wb") as file:
        file.writelines([*[prose] * whole, prose[: prose.rfind(b"\n", 0, rest) + 1]])
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--text", type=Path, help="the 1 GB text; default: made from --data")
    parser.add_argument("--ripgrep", default=shutil.which("rg"), help="'' leaves it out")
    parser.add_argument("--gnu", default=shutil.which("grep"), help="'' leaves it out")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--limit", type=int, default=20, help="seconds for one run of a peer")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = Path(scratch)
        os.environ["POLYOPT_CACHE_DIR"] = ENVIRONMENT["POLYOPT_CACHE_DIR"] = f"{scratch}/cache"
        args.text = args.text or benchmark_text(args.data, args.scratch / "1g.txt")
        for name in args.only:
            PARTS[name](args)


if __name__ == "__main__":
    main()
