"""`load` finds the function that was meant, and reports a bad file with its line."""

import re

import pytest

import polyopt

LOOP = "def {}(a):\n    for i in range(3):\n        a[i] = 0\n"


@pytest.fixture
def load(tmp_path):
    def load_text(text, function=None):
        (tmp_path / "spec.py").write_text(text)
        return polyopt.load(tmp_path / "spec.py", function)

    return load_text


def test_the_function_with_a_loop_is_chosen(load):
    others = "from textwrap import dedent\ndef helper(x):\n    return x\n"
    main = "def main():\n    for _ in 'a': pass\nif __name__ == '__main__':\n    1 / 0\n"
    assert load(others + LOOP.format("nest") + main).__name__ == "nest"
    assert load(others + LOOP.format("nest"), "helper").__name__ == "helper"


def test_a_decorated_function_is_chosen_and_keeps_its_options(load):
    text = f"import polyopt\n{LOOP.format('f')}@polyopt.kernel(threads=1)\n{LOOP.format('g')}"
    assert repr(load(text)) == "<polyopt kernel g(a) threads=1>"


def test_a_file_can_import_its_neighbours(load, tmp_path):
    (tmp_path / "neighbouring_constants.py").write_text("K = 4\n")
    assert load("from neighbouring_constants import K\ndef f(x):\n    return K * x\n")(2) == 8


def test_an_edit_is_seen_at_once(load):
    assert [load(f"def f(x):\n    return {k} * x\n")(1) for k in (1, 2, 3)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "function", "message"),
    [
        ("", None, "defines no function"),
        (LOOP.format("f"), "g", "has no function 'g'; it has f"),
        (LOOP.format("f") + LOOP.format("g"), None, "has several functions (f, g); name one"),
        ("x = 1\ndef f(:\n", None, "spec.py:2: invalid syntax\n    def f(:\n          ^"),
        ("\nimport absent_module\n", None, "spec.py:2: running spec.py raised ModuleNotFoundError"),
        ("raise SystemExit(3)\n", None, "raised SystemExit: 3"),
        ("\0", None, "binary or UTF-16"),
    ],
)
def test_bad_file(load, text, function, message):
    with pytest.raises(polyopt.PolyoptError, match=re.escape(message)):
        load(text, function)


@pytest.mark.parametrize(
    ("name", "message"), [("a.py", "No such file"), ("a.f90", "a .py, .c or .cpp file")]
)
def test_bad_path(name, message, tmp_path):
    with pytest.raises(polyopt.InputError, match=message):
        polyopt.load(tmp_path / name)


def test_an_upper_case_suffix_and_utf16(tmp_path):
    path = tmp_path / "SPEC.PY"
    path.write_text(LOOP.format("nest"))
    assert polyopt.load(path).__name__ == "nest"
    path.write_text(LOOP.format("nest"), encoding="utf-16")
    with pytest.raises(polyopt.InputError, match="save it as UTF-8"):
        polyopt.load(path)
