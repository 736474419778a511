"""A form of another dialect means what it does there, or is refused."""

import random
import re
from functools import partial

import pytest

from polyopt.base.errors import PatternError
from tests.frontend.regex.match_oracles import gnu_matches, longest_ends, matches, perl_ends
from tests.frontend.regex.test_parser import tree

REFUSED = {
    ("extended", "perl"): r"""
        (*UTF8)a a(*SKIP)(*F)|b (*pla:a)a a*+a a?+ a++a [a-z]++x a{2}+ (?xx)[a] a\Eb \o{101} \c?
        \b{wb}a \B{gcb} \b{begin}a \d{1,~3} a{~2~} \pl \N{DASH} \x a\zsb a\zeb \y \ma \l \u \i
        [a-z&&[^aeiou]] [\w&&\d] [\w--\d] [a-z--[aeiou]] [a-g~~b-h] [a-z-[aeiou]] [\w-[0-9]]
        [a-d[m-p]] [[a-z][0-9]] [^[a-z]0-9] [\Qa-z\E] [\R]
    """,
    ("extended",): r"""
        \v(a|b) a\vb \cfoo \cFoo \0101 [\0101] \p{Punct} [\p{Punct}] a\@! a\@<=b a\_s*b a\_.\{-}b
        don\'t a\`b \<\/a\> \<!-- -\> [\a-z] [\0-9] \%(a\)
    """,
    ("basic",): r"""
        \d\+ \t \x41 \a \0 \p{L} \Qa \va a\zsb a\{-} a\{2} colou\=r a\&b \%d123 \%^a \%(a\) a\_s*b
        a\_.b \(a\)\@! \(a\)\@<=b don\'t
    """,
}


@pytest.mark.parametrize("syntax", ["extended", "perl", "basic"])
def test_foreign_forms_are_refused(syntax):
    listed = " ".join(each for syntaxes, each in REFUSED.items() if syntax in syntaxes)
    for pattern in listed.split():
        with pytest.raises(PatternError) as caught:
            tree(re.sub(r"(?<!~)~(?!~)", " ", pattern), syntax)
        assert caught.value.span.text, pattern


@pytest.mark.parametrize(
    ("syntax", "foreign", "plain"),
    [
        ("extended", r"\b{start}cat\b{end}", r"\<cat\>"),
        ("perl", r"\b{start-half}-\b{end-half}", r"(?<!\w)-(?!\w)"),
        ("extended", r"\U{1F600}", "😀"),
        ("extended", r"[\200-\377]", "[\x80-\xff]"),
        ("extended", r"[\b]", "\b"),
        ("perl", r"\v", "[\n-\r\x85\u2028\u2029]"),
        ("perl", r"\d\cm", "[0-9]\r"),
        ("perl", r"\s", r"[\s\x85\xa0\u2007\u202f]"),
    ],
)
def test_foreign_forms_that_are_read(syntax, foreign, plain):
    assert tree(foreign, syntax) == tree(plain)


def test_the_end_in_pcre_may_come_before_a_last_newline():
    end = tree(r"a\Z", "perl", terminators=b"\0")
    assert [longest_ends(end, line)(0) for line in ("a", "a\n", "a\nb")] == [1, 1, None]


@pytest.mark.parametrize(
    "pattern",
    [
        *r"""
        g++ (gcc|g++) i++; [[] [[]a] [][] [[(]a[])] \[[^[]*] \[[^[,]*] [+--] [--/] [a&&] [&&a] a\'
        (a\'|b) \`a \<[a-] \<-*a a\=b a\_b a\@b 100\% \{-} (*a)
        """.split(),  # noqa: SIM905
        "= {1, 2}",
        "a{ }",
    ],
)
def test_what_only_resembles_a_foreign_form_is_still_gnus(pattern):
    text = b"g++ gcc i++; [a] [] (a) a-b, a&b a=b a_b a@b 100% {-} = {1, 2} a{ } a\n"
    assert matches(text, partial(longest_ends, tree(pattern))) == gnu_matches(["-E"], pattern, text)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_whatever_python_reads_has_the_same_lines_or_is_refused():
    rng = random.Random(0)
    pieces = [*"aab1-,*+?{}()[[]]^$|. &", *(f"\\{each}" for each in "bdswWAZx1-]["), "(?:", "{1,2}"]
    lines = ["".join(rng.choices("aab1-,{}[] &", k=rng.randint(1, 5))) for _ in range(25)]
    compared = 0
    for _ in range(1500):
        pattern = "(?:{})".format("".join(rng.choices(pieces, k=rng.randint(1, 6))))
        try:
            re.compile(pattern)
            ours = tree(pattern)
        except (re.error, PatternError):
            continue
        compared += 1
        for line in lines:
            ends = longest_ends(ours, line), perl_ends(pattern, line)
            for start in range(len(line) + 1):
                assert len({each(start) is None for each in ends}) == 1, (pattern, line)
    assert compared > 400
