"""`polyopt grep` as a process against ripgrep and GNU grep, and in memory against Hyperscan."""

import functools
import itertools
import subprocess

import polyopt
from benchmarks.figures import Figures, code
from benchmarks.needs import data, prose, scratch_file
from benchmarks.timing import (
    ALL,
    ONE,
    OURS,
    POLYOPT,
    Tool,
    compare,
    compare_commands,
    milliseconds,
    timed,
)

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
PRINTING = ["-n the", "-v the", "-n -C2 Holmes", "-o [A-Z][a-z]+"]
RIPGREP, GNU = Tool("ripgrep"), Tool("GNU grep")
LIMIT = 4  # seconds for one run of a peer
MB = 10**6


def greps(*arguments):
    commands = {tool: [*POLYOPT, "grep", f"--threads={tool.threads}"] for tool in OURS}
    # Without `--encoding`, ripgrep drops the text's byte-order mark.
    commands[RIPGREP] = ["rg", "--no-config", "-uu", "--include-zero", "--encoding=none", "-j1"]
    return {tool: [*command, *arguments] for tool, command in commands.items()}


def lines_of(command, *more, limit=None):
    """In no order, as ripgrep's varies between files."""
    done = subprocess.run([*command, *more], stdout=subprocess.PIPE, timeout=limit)
    if done.returncode not in (0, 1):
        done.check_returncode()
    return set(done.stdout.splitlines())


def compare_lines(commands, make=tuple):
    contenders = {
        tool: functools.partial(lines_of, command, limit=None if tool in OURS else LIMIT)
        for tool, command in commands.items()
    }
    return compare(contenders, make, may_be_wrong=[GNU])  # its Unicode tables are older


def counting(pattern, path):
    syntax = "-P" if r"\p" in pattern else "-E"
    arguments = "-c", "-e", pattern, path
    return compare_lines(greps(*arguments) | {GNU: ["grep", syntax, *arguments]})


def other_uses(path, count):
    rows = {code(flags): compare_commands(greps(*flags.split(), path)) for flags in PRINTING}
    tree = path.with_name("tree")
    with path.open("rb") as text:
        for at in range(count):
            file = tree / str(at % 200) / str(at)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(b"".join(text.readlines(5_000)))
    commands = greps("-l", "@", tree)
    commands[Tool("ripgrep", ALL.threads)] = [*commands[RIPGREP], f"-j{ALL.threads}"]
    for tool in OURS:
        commands[tool].append("-r")
    rows[f"`-rl @` on {count:,} files of 5 kB"] = compare_lines(commands)
    commands, numbers = greps("-c", file, "-e"), itertools.count()
    rows["`-c` on one of them"] = compare_lines(commands, lambda: [EXPRESSIONS[5]])
    rows["The same, with a new pattern"] = compare_lines(
        commands, lambda: [f"{EXPRESSIONS[5]}|q{next(numbers)}q"]
    )
    return rows


def spam(rules, text):
    from benchmarks.hyperscans import Hyperscan  # the GPU's benchmarks import this file without it

    def compiled(threads):
        pattern = polyopt.Pattern(rules, utf8=False, threads=threads)
        pattern.count(b"\n")
        return pattern

    peer, their_build = timed(Hyperscan, rules)
    first, our_build = timed(compiled, ALL.threads)
    patterns = {ONE: compiled(1), ALL: first}
    scans = peer.contenders(text)
    lines = peer.matching_lines(text)
    contenders = {tool: functools.partial(each.count, text) for tool, each in patterns.items()}
    times = compare(contenders | scans, answers=dict.fromkeys(scans, lambda _: lines))
    label = f"{len(rules)} spam rules"
    yield Figures("In memory", {f"{label} on {len(text) / MB:.0f} MB": times}, f"`grep`, {label}")
    yield (
        f"Compiling those rules takes polyopt {milliseconds(our_build)}, "
        f"and Hyperscan {milliseconds(their_build)}."
    )


def run(small):
    size = 5 if small else 1000
    path = scratch_file("prose.txt", prose(size * MB))
    rows = {code(pattern): counting(pattern, path) for pattern in EXPRESSIONS}
    yield Figures(f"`-c` on {size:,} MB", rows, f"`grep -c` on {size:,} MB")
    others = other_uses(path, 200 if small else 20_000)
    yield Figures(
        "Printing from that file, and small files", others, "`grep`, printing and small files"
    )
    rules = data("regex/spam-rules.txt").read_bytes().splitlines()
    yield from spam(rules[:: 20 if small else 1], prose((2 if small else 50) * MB))
