"""No command writes over what it reads, and one that fails leaves its output as it was."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

FILES = {
    "k.py": """\
import numpy as np
from overwritten_neighbour import STEP
TABLE = np.load("table.npy")
def k(x):
    for i in range(len(x)):
        x[i] += STEP + TABLE[0]
""",
    "overwritten_neighbour.py": "STEP = 1\n",
    "k.c": '#include "k.h"\nvoid k(int n, REAL *x) { for (int i = 0; i < n; i++) x[i] += 1; }\n',
    "k.h": '#include "deep.h"\n',
    "deep.h": "#define REAL double\n",
    "bits.py": "from polyopt import bits\np = bits.program(lambda text: text.one_of(b'a'))\n",
    "a.fa": ">a\nGGGAAACCC\n",
    "g.cfg": "S -> 'a'\n",
    "s.txt": "a\n",
    "old.svg": "old\n",
}


@pytest.fixture(autouse=True)
def unchanged(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    for name in "a.npy", "table.npy":
        np.save(tmp_path / name, np.zeros(3))
    py_compile.compile(tmp_path / "overwritten_neighbour.py")
    (tmp_path / "soft.svg").symlink_to("k.py")
    (tmp_path / "hard.svg").hardlink_to(tmp_path / "k.py")

    def contents():
        return {each.name: each.read_bytes() for each in tmp_path.iterdir() if each.is_file()}

    before = contents()
    yield
    sys.modules.pop("overwritten_neighbour", None)
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("emit k.py --to c -o k.py", "k.py"),
        ("emit k.py --to c -o soft.svg", "k.py"),
        ("emit k.py --to c -o hard.svg", "k.py"),
        ("emit k.py --to c -o absent/../k.py/", "k.py"),
        ("emit k.py --to c -o table.npy", "table.npy"),
        ("emit k.py --to c -o overwritten_neighbour.py", "overwritten_neighbour.py"),
        ("emit bits.py --to pablo -o bits.py", "bits.py"),
        ("emit k.c --to c -o deep.h", "deep.h"),
        ("explain k.c --html k.c", "k.c"),
        ("run k.py x=a.npy -o a.npy", "a.npy"),
        ("bench k.py n=4 --plot soft.svg", "k.py"),
    ],
)
def test_an_input_is_never_the_output(polyopt, line, victim):
    status, out, err = polyopt(line)
    assert (status, out) == (2, "")
    assert err.endswith(f"{victim}: the input is also the output\n")


def test_nor_is_a_header_of_a_file_that_is_in_the_cache(polyopt):
    assert polyopt("emit k.c --to c").status == 0
    assert polyopt("emit k.c --to c -o k.h").err.endswith("k.h: the input is also the output\n")


@pytest.mark.parametrize(
    "line",
    [
        "run k.py x=int8:0x1 -o old.svg",
        "emit k.py --to verilog -o old.svg",
        "explain absent.py --html old.svg",
        "bench k.py n=4 --layouts absent --plot old.svg",
    ],
)
def test_a_failure_leaves_the_output(polyopt, line):
    assert polyopt(line).status == 2


def redirected(line, folder):
    command = ["sh", "-c", f'"$0" -m polyopt {line}', sys.executable]
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    return subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fold a.fa >> a.fa", "a.fa: the input is also the output"),
        ("parse g.cfg --mode count < s.txt >> s.txt", "stdin: the input is also the output"),
        ("base64 s.txt >> s.txt", "s.txt: the input is also the output"),
        ("u8u16 < s.txt >> s.txt", "stdin: the input is also the output"),
        ("emit k.c --to c >> k.h", "k.h: the input is also the output"),
        ("bench cyk n=4 --plot old.svg >> old.svg", "two outputs would both go to stdout"),
        ("explain cyk --json --html old.svg >> old.svg", "two outputs would both go to stdout"),
    ],
)
def test_redirections(tmp_path, line, message):
    finished = redirected(line, tmp_path)
    assert finished.returncode == 2
    assert message in finished.stderr


def test_stdout_by_name_is_appended_to(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    assert redirected("emit bits.py --to pablo -o /dev/stdout >> log", tmp_path).returncode == 0
    first, *rest = log.read_text().splitlines()
    log.unlink()
    assert first == "earlier" and rest
