"""What is refused is refused at its place in the file as written, and quickly."""

import time

import pytest

import polyopt
from tests.frontend.c.inspection import source_of

LOOP = "for (int i = 0; i < n; i++)"

# A body, the text under the caret, and part of the message.
BODIES = [
    ("goto end; end: ;", "goto", "`goto` is not supported"),
    ("switch (n) { default: ; }", "switch", "`switch` is not supported"),
    ("struct p { int x; } q;", None, "structs are not supported"),
    ("a[0] = a->x;", "a->x", "structs are not supported"),
    ("int t[2] = {[2] = 3};", "3", "outside the array"),
    ("int t[2] = {[n] = 3};", None, "not a constant position"),
    ("int k = {1, n++};", None, "too many values"),
    ("a[0] = ({ return; 1; });", None, "this is not supported"),
    ("__auto_type *p = a;", "__auto_type", "can be inferred only for a number"),
    ("a[0] = (int[]){1}[0];", None, "this is not supported"),
    ("long double x;", None, "the type `long double` is not supported"),
    ("void (*g)(int);", None, "this type is not supported"),
    ("a[0] = 1.0L;", "1.0L", "the type of this number"),
    ("a[0] = 99999999999999999999;", "99999999999999999999", "too large for its type"),
    (f"a[0] = {'9' * 5000};", None, "more than 1000 digits"),
    ('a[0] = "abc"[n];', '"abc"', "text is not supported"),
    ("a[0] = SIZE;", "SIZE", "`SIZE` is not declared"),
    ("real x = 1;", "real", "the type `real` is not declared"),
    ("a[0] = 1 + ;", ";", "syntax error at `;`"),
    ("a[0] = 1;" * 7000, None, "the function is too long"),
    ("a[0] = 1 2;", "2", "syntax error at `2`"),
    ('__asm__ volatile("nop");', "__asm__", "assembly is not supported"),
    ("a[0] = n \u2212 1;", "\u2212", r"stray '\\u2212'"),
    ("a[0] = (1;", "(", r"this \( is never closed"),
    ('printf("%d", n);', "printf", "`printf` is neither defined in this file"),
    ("f(n, a);", "f(n, a)", "recursion is not supported"),
    ("a[0] = pow(2);", "pow(2)", "`pow` takes 2 arguments, not 1"),
    ("a[0] = floord(n, n);", "floord(n, n)", "positive integer constant"),
    ("a[0] = a[1] % 2;", "a[1] % 2", "`%` needs integers"),
    ("a[0] = 1 << 32;", "1 << 32", "cannot be shifted by 32"),
    ("a[a[0]] = 1;", "a[0]", "must be an integer"),
    ("a[0] = a;", "a", "an array, where a number is needed"),
    ("a[0][1] = 1;", "a[0]", "a number, where an array is needed"),
    ("a++;", "a", "a pointer cannot be changed"),
    ("-n = 1;", "-n", "this cannot be assigned"),
    ("const int k = 1; k = 2;", "k", "this is const"),
    ("int *p = &n;", "&n", "only an element's address"),
    ("double *p;", "p", "a pointer needs a value"),
    ("float *p = a;", "a", "does not have the type of `p`"),
    ("a[0] = *(int *)a;", "(int *)a", "casts of pointers"),
    ("a[0] = sizeof a;", "a", "the size of this is not known"),
    ("int k; a[0] = k;", "k", "`k` is read before it is assigned"),
    ("int k; a[k] = 1;", "k", "`k` is read before it is assigned"),
    ("typedef int row[n];", "row", "constant extents"),
    ("enum { E = n };", "E = n", "not a constant int"),
    ("int t[n] = {1};", None, "cannot be initialised like this"),
    (f"{LOOP} {{ int t[i]; }}", "t", "must be affine in the sizes"),
    ("int t[n * n]; t[0] = 1;", "t", "its subscripts show no rows"),
    ("\n#pragma scop\nn++;", "#pragma scop", "has no partner"),
    ("{\n#pragma scop\nn++; }\n#pragma endscop\n", "#pragma endscop", "ends in another block"),
    ("\n#define AT(i) a[i].x\nAT(n + 1) = 0;", "AT(n + 1)", "structs are not supported"),
    (f"{LOOP} " * 17 + ";", LOOP, "loops are nested more than 16 deep"),
    ("n = " + "(" * 200 + "1" + ")" * 200 + ";", "(", "nested more than 100 deep"),
    ("n = " + "1 + " * 5000 + "1;", None, "nested too deeply|nested more than 100"),
    ("a[0] = 1;" * 2001, None, "the function is too long"),
]

FILES = [
    ("#include <missing.h>", "<missing.h>", "cannot find the header missing.h"),
    ("#include missing", "missing", "#include needs"),
    ('#include "k.c"', '"k.c"', "includes are nested more than 64 deep"),
    ("#error choose a size", "error", "#error choose a size"),
    ("#embed <x>", "embed", "#embed is not supported"),
    ("#if\n#endif", "if", "#if needs something after it"),
    ("#if 1 +\n#endif", "if", "not an integer constant expression"),
    ("#if 1.5\n#endif", "1.5", "not an integer constant expression"),
    ("#if F(1)\n#endif", "(", "not an integer constant expression"),
    ("#if 1 / 0\n#endif", "/", "divides by zero"),
    ("#if defined(\n#endif", "defined", "needs a name"),
    ("#if " + "(" * 5000 + "\n#endif", "(", "nested more than 100"),
    ("#if __WORD_ORDER__ == 1\n#endif", "__WORD_ORDER__", "does not know it"),
    ("#ifdef __FLT128_MAX__\n#endif", "__FLT128_MAX__", "does not know it"),
    ("#if 1\n#else\n#else\n#endif", "else", "has no #if"),
    ("#ifdef X", "ifdef", "this #ifdef never ends"),
    ("#endif", "endif", "this #endif has no #if"),
    ("#define 1 2", "1", "a macro needs a name"),
    ("#define F(a,) a", "F", "not a list of names"),
    ("#define F(a) a\nint x = F(1, 2);", "F", "the macro F takes 1 argument, not 2"),
    ("#define F(a) a\nint x = F(1;", "F", "the arguments of F never end"),
    ("#define F(a) a ## +\nint x = F(1);", "F", "does not give one token"),
    ("static const int T[] = {g(1)}; int f(int n) { return T[n]; }", "g", "`g` is neither"),
    (
        "void g(int *a) { for (;;); }\nKERNEL(f) BODY {\n#pragma scop\n#pragma endscop\n}",
        "#pragma scop",
        "this region is in no function",
    ),
    ("#define D(x) x x x x\nint x = " + "D(" * 20 + "1" + ")" * 20, "D", "macros expand too far"),
    (";" * 200_001, ";", "more than 200,000 tokens"),
    ("/* open", "/*", "this comment never ends"),
    ("}", "}", "closes nothing"),
    ("#pragma scop", "#pragma scop", "outside any function"),
    ("int *f(int *a) { return a; }", "f", "cannot return a pointer"),
    ("void f(int n, ...) {}", "...", "this parameter is not supported"),
    ("int f(int n) { if (n) return 1; }", "if (n)", "only one side of this gives a value"),
    ("void g(void) {} void f(int n) { for (int i = 0; i < n; i++) n = g(); }", "g()", "no value"),
    ("typedef int v __attribute__((vector_size(16))); void f(v *a) {}", None, "syntax error"),
    (
        "int main() { int a[2];\n#pragma scop\nint *p = a;\n#pragma endscop\nuse(p); }",
        "p",
        "declared in the region and used after it",
    ),
]
CASES = [(f"void f(int n, double *a) {{\n{body}\n}}", *rest) for body, *rest in BODIES] + FILES


@pytest.mark.parametrize(("text", "marked", "message"), CASES, ids=[case[2] for case in CASES])
def test_refusal(load, text, marked, message):
    start = time.process_time()
    with pytest.raises(polyopt.SpecError, match=message) as caught:
        load(text)
    assert time.process_time() - start < 10
    span = caught.value.span
    assert span.line_text == text.splitlines()[span.line - 1]
    assert marked in (None, span.text)


def test_an_error_in_a_header_is_placed_there(write, load):
    write("\nstatic int g(int x) {\n\treturn x + y;\n}", "g.h")
    with pytest.raises(polyopt.SpecError) as caught:
        load('#include "g.h"\nint f(int n) { return g(n); }', "f")
    assert str(caught.value).splitlines()[1:3] == ["    return x + y;", "               ^"]
    assert "g.h:3: " in str(caught.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "defines no function"),
        (b" " * 1_000_001, "larger than the limit"),
        ("int x;".encode("utf-16"), "binary or UTF-16"),
    ],
    ids=["empty", "large", "wide"],
)
def test_unreadable_files(load, data, message):
    with pytest.raises(polyopt.InputError, match=message):
        load(data)


def test_bad_requests(write, load, tmp_path):
    with pytest.raises(polyopt.InputError, match="No such file"):
        polyopt.load(tmp_path / "absent.c")
    with pytest.raises(polyopt.InputError, match="cannot define '1N'"):
        load("", defines={"1N": 2})
    with pytest.raises(polyopt.InputError, match=r"only for \.c files"):
        polyopt.load(write("", "k.py"), defines={"N": 2})
    with pytest.raises(polyopt.InputError, match=r"only for \.c files"):
        polyopt.load(write("", "k.py"), include_dirs=tmp_path)
    with pytest.raises(polyopt.InputError, match="defines no function"):
        polyopt.load(write("", "k.py"), defines=iter([]), include_dirs=iter([]))
    write("/*" + " " * 400_000 + "*/", "big.h")
    with pytest.raises(polyopt.SpecError, match="the headers add up to more than"):
        load('#include "big.h"\n' * 3)


def test_what_cannot_be_replaced(write, load):
    source = source_of(load("int f(void) { static int calls; return ++calls; }"))
    with pytest.raises(polyopt.SpecError, match="could not name `calls`"):
        source.excerpts()
    write("int f(void) { return 1; }")
    with pytest.raises(polyopt.InputError, match="has changed"):
        source.excerpts()
