"""What patterns mean, and how bad ones are refused."""

import random
import re
import subprocess
import sys
import unicodedata
from functools import partial

import pytest

from polyopt.base.errors import PatternError
from polyopt.frontend.regex import ranges, unicode
from polyopt.frontend.regex.query import Query
from polyopt.frontend.regex.syntax import limits
from polyopt.frontend.regex.syntax.parser import parse
from polyopt.frontend.regex.tree import Byte, Chain, Chars, Repeat
from tests.data import data_file
from tests.frontend.regex.match_oracles import gnu_matches, longest_ends, matches

TEXT = "*a +a {a aaaa{ a{1, a{} a) b|c é É a^ a$b a} a\\/b ]-[ c++ x_y 12:.\n\nab\n".encode()


def tree(pattern, syntax="extended", **options):
    (only,) = parse(Query((pattern.encode(errors="surrogateescape"),), syntax, **options))
    return only


GNU_EXTENDED = r"""
    *a +a ?a *?a a{ a{1 a{1, a{,} a{,3} a{x} a** a{2}{2} c++ (*a) a|*b a| (|a)b ()a a) \.
    []a] [^]a] [a-] [--/] [[=a=]] [[.-.]a] [a-[.c.]] [[:alpha:][:digit:]] [[:punct:]] [[:upper:]]
    [:a] [[a] [\] [\/] [^\] [\\] [\.] [a\-] [\]/[a-z] [^\]+\\/[b] [\\w] \w+ \W \s\S \<a a\> \ba\b
    \Ba \`. .\' a{} a{2,1} a{1,2,3} [:alpha:] [a-c-e] [z-a] [[:foo:]] [[.ab.]] [[:alpha:]-z] [[:a]
    [a ( a\ a{32768}
"""
GNU_BASIC = r"""
    *a \(*a\) ^*a \+a a\|*a \{1\}a a\{,2\} a** a^ a$b \(^\*\) b\|^\* \(b$\) b$\|c a\} a\+ a\? a{1,
    a) b|c c++ \(a\{2\}\)\{2\} a*\+ \<- \- [\d] [a&&b] [\]] \<a\w* ^ab$ a\{1 a\) \(a a\{\} a\{x\}
"""


@pytest.mark.parametrize("ignore_case", [False, True])
@pytest.mark.parametrize(
    ("syntax", "flag", "patterns"),
    [("extended", "-E", GNU_EXTENDED), ("basic", "-G", GNU_BASIC), ("fixed", "-F", GNU_BASIC)],
    ids=["extended", "basic", "fixed"],
)
def test_patterns_mean_what_they_do_to_gnu_grep(syntax, flag, patterns, ignore_case):
    for pattern in patterns.split():
        expected = gnu_matches([flag + "i" * ignore_case], pattern, TEXT)
        try:
            found = matches(
                TEXT, partial(longest_ends, tree(pattern, syntax, ignore_case=ignore_case))
            )
        except PatternError:
            found = None
        assert found == expected, pattern


@pytest.mark.parametrize(
    ("perl", "plain"),
    [
        (r"\t\n\r\f\e\a[\v]\0\012\cA", "\t\n\r\f\x1b\a\v\0\n\x01"),
        (r"\x41\xe9\x{1F600}\u4e2d\U0001F600\x9z", "Aé😀中😀\tz"),
        (r"\Aa\z|b\Z", "^a$|b$"),
        (r"\Qa.*\E+\Q(", r"a\.\*+\("),
        (r"(?:a)(?<x>b)(?P<y>c)(?'z'd)(?#note)+", "abcd+"),
        ("(?x) a + \\  [ ] # b", "a+ [ ]"),
        ("a(?i)b(?-i)c(?i:d)e", "a[bB]c[dD]e"),
        ("(a(?i)b|c)d", "(a[bB]|[cC])d"),
        ("(?i)[^a]", "[^aA]"),
        ("(?i)k", "[kK\N{KELVIN SIGN}]"),
        ("(?i)i", "[iI]"),
        ("(?i)ς", "[ςσΣ]"),
        (r"(?i)[^\W]", r"\w"),
        (r"(?i)\P{Lu}", r"(?i)[^\p{Lu}]"),
        ("(?sm)^.$", "^.$"),
        (r"[\]]", "]"),
        (r"[^\]]", "[^]]"),
        (r"[\[\]]", "[][]"),
        (r"[\][]", "[][]"),
        (r"[a\-z]", "[az-]"),
        (r"[\d\-]", r"\d|-"),
        (r"[\w.]", r"\w|\."),
        (r"[\w-.]", r"\w|\.|-"),
        (r"[.-\s]", r"\s|\.|-"),
        (r"[\x80-\xff]", "[\x80-\xff]"),
        (r"[\/](?:a)", "/a"),
        (r"\t[\]", "\t\\\\"),
        (r"[\t\b\101]", "[\t\bA]"),
        (r"[[:^digit:]]", "[^0-9]"),
        (r"\pL\p{^L}\P{^L}", r"\p{Letter}\P{L}\p{gc=L}"),
        (r"\p{uppercase letter}\p{IsGreek}\p{L&}", r"\p{Lu}\p{Script=Grek}\p{Cased_Letter}"),
    ],
)
def test_perl_forms(perl, plain):
    assert tree(perl) == tree(plain)


def test_laziness_and_stray_bytes_reach_the_tree():
    a = Chars(((97, 97),))
    assert tree("a{2,}?\udcff*") == Chain((Repeat(a, 2, None, True), Repeat(Byte(255), 0, None)))


@pytest.mark.parametrize(
    ("pattern", "message", "culprit"),
    [
        (r"(a)\1", "back-references", r"\1"),
        (r"(?<x>a)\k<x>", "back-references", r"\k"),
        (r"(?P<x>a)(?P=x)", "back-references", "(?P"),
        (r"\d++", "possessive", "++"),
        ("(?>a)", "atomic", "(?>"),
        ("a(?R)", "recursion", "(?R"),
        ("(a)(?-1)", "recursion", "(?-"),
        ("(?(1)a)", "conditionals", "(?("),
        ("x(?=a+)", "variable length", "(?=a+)"),
        ("(?!a(b|cd))", "variable length", "(?!a(b|cd))"),
        ("(?=a{1001})", "limited", "(?=a{1001})"),
        (r"a\Kb", "not supported", r"\K"),
        (r"\d\y", "not supported", r"\y"),
        (r"[\d\y]", "not known", r"\y"),
        ("é(a", "never closed", "("),
        ("(?i", "never closed", "(?i"),
        ("a[b", "never closed", "["),
        ("(?:a))", "closes no group", ")"),
        ("(?:*)", "nothing", "*"),
        ("a(?i)*", "cannot be repeated", "(?i)*"),
        ("(?q)", "known flags", "q"),
        ("(?<1>a)", "name", "(?<1>"),
        ("[z-a]", "ends before", "z-a"),
        ("[\udcff]", "not UTF-8", "\N{REPLACEMENT CHARACTER}"),
        (r"\p{Klingon}", "property", r"\p{Klingon}"),
        (r"\p{L]|.}", "property", r"\p{L]|.}"),
        (r"\p{}", "property", r"\p{}"),
        (r"\p{L", "closing", r"\p{"),
        (r"\x{D800}", "no character", r"\x{D800}"),
        (r"\x{110000}", "no character", r"\x{110000}"),
        (r"\x{g}", "hexadecimal", r"\x{g}"),
        (r"\u12", "4 hexadecimal", r"\u12"),
        ("a{32768}", "at most", "{32768}"),
        ("x((a|bc){999}){999}", "writing out", "((a|bc){999}){999}"),
        ("(a{32767}){32767}", "writing out", "(a{32767}){32767}"),
        ("(a{32767}){99}", "written out", "(a{32767}){99}"),
        pytest.param("(" * 5000, "nest", "(", id="groups"),
        pytest.param("a" + "*" * 5000, "nest", "*", id="stars"),
        pytest.param("a" * 5000 + r"\2" + "a" * 5000, "back-references", r"\2", id="long"),
    ],
)
def test_refusals_point_at_the_cause(pattern, message, culprit):
    with pytest.raises(PatternError, match=message) as caught:
        tree(pattern)
    assert caught.value.span.text == culprit
    assert len(str(caught.value).encode()) < 400


def test_an_error_names_the_file_of_patterns():
    with pytest.raises(PatternError, match="rules:7: "):
        parse(Query((b"a", b"("), origins=(("rules", 6), ("rules", 7))))


@pytest.mark.parametrize(
    "patterns",
    [
        (b"a",) * (limits.MOST_PATTERNS + 1),
        (b"a" * (limits.MOST_BYTES + 1),),
        (b"a{32767}",) * 100,
        (b"a{" + b"9" * 5000 + b"}",),
    ],
    ids=["many", "long", "expanded", "digits"],
)
def test_too_much_is_refused(patterns):
    with pytest.raises(PatternError):
        parse(Query(patterns))


@pytest.mark.parametrize("syntax", ["extended", "basic"])
def test_any_string_gives_a_tree_or_a_pattern_error(syntax):
    rng = random.Random(0)
    pieces = [*"ab1,*+?{}()[]^$|.-\\\\\\:=!<>#PQExudi é\udce9", "(?", "[:", "[^", "(?x)", "\\x{"]
    refused = 0
    for _ in range(10_000):
        try:
            tree("".join(rng.choices(pieces, k=rng.randint(1, 8))), syntax)
        except PatternError as error:
            assert error.span.start <= error.span.end <= len(error.span.line_text)
            refused += 1
    assert 1000 < refused < 9000


def test_the_brackets_of_the_spam_rules_are_read_as_perl_reads_them():
    rules = data_file("regex/spam-rules.txt").read_text().splitlines()
    for rule in rules:
        assert tree(rule) == tree(f"(?:{rule})"), rule
    brackets = {each for rule in rules for each in re.findall(r"(?<!\\)\[(?:\\.|[^]])+]", rule)}
    assert len(brackets) > 30
    for bracket in brackets:
        members = tree(f"(?:{bracket})").ranges
        for point in range(32, 127):
            assert ranges.contains(members, point) == bool(re.match(bracket, chr(point))), bracket


def test_operations_on_ranges_agree_with_sets():
    rng = random.Random(0)

    def points(pairs):
        return {point for first, last in pairs for point in range(first, last + 1)}

    for _ in range(200):
        a, b = ({rng.randrange(20) for _ in range(rng.randrange(15))} for _ in range(2))
        left, right = (ranges.of("".join(map(chr, each))) for each in (a, b))
        assert points(ranges.union(left, right)) == a | b
        assert points(ranges.intersection(left, right)) == a & b
        assert points(ranges.difference(left, right)) == a - b
        assert ranges.union(left, ranges.complement(left)) == ranges.EVERYTHING
        assert {point for point in range(20) if ranges.contains(left, point)} == a


def test_categories_agree_with_pythons_own_tables():
    for point in range(0, 0x110000, 97):
        category = unicodedata.category(chr(point))
        if category not in ("Cn", "Cs"):
            assert ranges.contains(unicode.named(category), point)
            assert not ranges.contains(unicode.named("Cn"), point)


def test_folding_agrees_with_pythons_own_tables():
    orbits = {}
    for character in map(chr, [*range(0xD800), *range(0x10400, 0x10450)]):
        if len(character.casefold()) == 1:
            orbits.setdefault(character.casefold(), []).append(character)
    for orbit in orbits.values():
        for character in orbit if len(orbit) > 1 or orbit[0].isascii() else ():
            assert unicode.folded(ranges.of(character)) == ranges.of("".join(orbit))


@pytest.mark.parametrize(
    "name",
    "alnum alpha blank cntrl digit graph lower print punct space upper xdigit".split(),  # noqa: SIM905
)
def test_named_classes_agree_with_gnu_grep(name):
    sample = [*map(chr, [*range(11, 0x250), *range(0x1FFC, 0x2065)]), *"\t٣中Ⅷ€😀"]
    text = "".join(f"{each}\n" for each in sample).encode()
    pattern = f"[[:{name}:]]"
    assert matches(text, partial(longest_ends, tree(pattern))) == gnu_matches([], pattern, text)


def test_tables_are_read_once_and_not_for_plain_patterns(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    script = """if True:
        import sys
        from polyopt.frontend.regex.syntax.parser import Query, parse
        parse(Query((sys.argv[1].encode(),), ignore_case=True))
        print("regex" in sys.modules)
    """

    def reads_tables(pattern):
        return subprocess.check_output([sys.executable, "-c", script, pattern]) == b"True\n"

    assert [reads_tables(each) for each in ("k[^a-z].", r"é\w", r"é\w")] == [False, True, False]
