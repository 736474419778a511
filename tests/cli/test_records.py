"""How `distance` pairs records up, and how it and `fold` carry on past bad ones."""

from pathlib import Path

import pytest

FILES = {
    "one": ">r reference\nGATTACA\n",
    "two": ">a\ngauuaca\n>b\nGATT\n",
    "three": ">x\nGATTACA\n>y\nGAT\n>z\n",
    "bad": ">p\nGA-T\n>q\nGATT\n",
    "lines": "GATTACA\nGAT\n",
    "cut": ">p\nGATTACA\n>q\nGAT>r\nGA\n>s\nG\n",
    "whole": "".join(f"@{base}\n{base * 4}\n+\nIIII\n" for base in "ACGT"),
    "joined": "@A\nAAAA\n+\nIIII@C\nCCCC\n+\nIIII\n@G\nGGGG\n+\nIIII\n@T\nTTTT\n+\nIIII\n",
    "proteins": ">u\nMLU*\n>t\nmlt*\n",
}


@pytest.fixture(autouse=True)
def _files(polyopt):
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "rows", "error"),
    [
        ("one two", "r a 0,r b 3", ""),
        ("two one", "a r 0,b r 3", ""),
        ("two two", "a a 0,b b 0", ""),
        ("two three --all-pairs", "a x 0,a y 4,a z 7,b x 3,b y 1,b z 4", ""),
        ("proteins proteins --all-pairs", "u u 0,u t 1,t u 1,t t 0", ""),
        ("lines two", "1 a 0,2 b 1", ""),
        ("one cut", "r p 0,r s 6", "cut:4: a header starts inside this line"),
        ("--strings Naïve😀 naive", "3", ""),
        ("two three", "a x 0,b y 1", "two ends after 2 records and three has more"),
        ("bad two", "q b 0", "bad:2: '-' is an alignment gap"),
        ("one bad", "r q 3", "bad:2: '-' is an alignment gap"),
        ("two bad --all-pairs", "a q 3,b q 0", "bad:2: '-' is an alignment gap"),
        ("one absent", "", "absent: No such file"),
        ("- -", "", "only one of A and B can be standard input"),
    ],
)
def test_distance(polyopt, line, rows, error):
    status, out, err = polyopt(f"distance {line}")
    assert ",".join(out.replace("\t", " ").splitlines()) == rows
    assert (status, err.count("\n")) == ((2, 1) if error else (0, 0))
    assert error in err


def test_fold_carries_on_past_a_bad_record_and_a_missing_file(polyopt):
    status, out, err = polyopt("fold bad absent one")
    assert (status, out) == (2, ">q\nGATT\n.... (0)\n>r reference\nGATTACA\n..(...) (1)\n")
    assert [line.split()[1] for line in err.splitlines()] == ["bad:2:", "absent:"]


@pytest.mark.parametrize(("line", "out"), [("whole joined", ""), ("cut three", "p\tx\t0\n")])
def test_pairing_stops_where_records_may_have_been_lost(polyopt, line, out):
    finished = polyopt(f"distance {line}")
    assert (finished.status, finished.out) == (2, out)
    assert "later ones might be wrongly paired" in finished.err


@pytest.mark.filterwarnings("default::polyopt.PolyoptWarning")
@pytest.mark.parametrize(
    ("a", "b", "flags", "edits", "is_in_doubt"),
    [
        ("MKUAC", "MKTAC", "", 1, True),
        ("MKUAC", "MKTAC", "--alphabet protein", 1, False),
        ("MKUAC", "MKTAC", "--alphabet nucleotide", 0, False),
        ("GGACUACHVGGGUWUCUAAU", "GGACTACHVGGGTWTCTAAT", "", 0, False),
        ("GCUG", "GCTG", "--alphabet protein", 1, False),
        ("MKTAC", "MKSAC", "", 1, False),
    ],
)
def test_u_is_t_only_among_nucleotides(polyopt, a, b, flags, edits, is_in_doubt):
    Path("a").write_text(a)
    Path("b").write_text(b)
    status, out, err = polyopt(f"distance a b {flags}")
    assert (status, out, "--alphabet" in err) == (0, f"unnamed\tunnamed\t{edits}\n", is_in_doubt)


@pytest.mark.parametrize("name", ["three", "lines", "whole"])
def test_fold_reads_its_own_output(polyopt, name):
    Path("folded").write_text((first := polyopt(f"fold {name}")).out)
    assert polyopt("fold folded") == (0, first.out, "")


def test_fold_refuses_a_genome_before_it_compiles(polyopt, monkeypatch):
    monkeypatch.delattr("polyopt.apps.fold.folding.scratch_bytes")
    Path("genome").write_text(">g\n" + "ACGT" * 1_000_000)
    status, out, err = polyopt("fold genome")
    assert (status, out) == (2, "")
    assert "genome:1: folding 4,000,000 bases needs at least" in err
