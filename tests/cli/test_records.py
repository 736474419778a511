"""How `distance` pairs records up, and how it and `fold` carry on past bad ones."""

from pathlib import Path

import pytest

FILES = {
    "one": ">r reference\nGATTACA\n",
    "two": ">a\ngauuaca\n>b\nGATT\n",
    "three": ">x\nGATTACA\n>y\nGAT\n>z\n",
    "bad": ">p\nGA-T\n>q\nGATT\n",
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
