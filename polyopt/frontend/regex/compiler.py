"""From regular expressions to the kernels that mark the lines in which they match."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyopt.base.errors import PatternError
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.algebra import scan_thru
from polyopt.dataflow.bits.ir import Bits
from polyopt.frontend.regex import sieve
from polyopt.frontend.regex.alphabet import Alphabet
from polyopt.frontend.regex.groups import split
from polyopt.frontend.regex.matcher import Matcher
from polyopt.frontend.regex.simplify import Terms
from polyopt.frontend.regex.terms import Around, Either, Term, children, options_of, subterms
from polyopt.frontend.regex.tree import Regex

# In steps, each about the work of matching one byte.
GROUP_STEPS = 2000
MOST_KERNEL_STEPS = 20_000
MOST_STEPS = 1_000_000

_OPTIONS_IN_A_SET = 16  # from here on, it pays to work out all classes first, in every block


class Lines(NamedTuple):
    matched: Bits  # the terminator of each line with a match
    breaks: Bits  # every terminator


def matching_lines(
    assembly: Assembly,
    basis: Sequence[Bits],
    trees: Sequence[Regex],
    terminators: bytes,
    utf8: bool = True,
) -> Lines:
    """The text must be whole lines, the last one terminated too.

    This may add kernels to the assembly. The results are for the caller's own kernel.
    """
    try:
        return _matching_lines(assembly, basis, trees, terminators, utf8)
    except RecursionError:  # the parser bounds the depth of a tree, but each trie adds its own
        raise PatternError("the choices in the patterns nest too deeply") from None


def _matching_lines(
    assembly: Assembly,
    basis: Sequence[Bits],
    trees: Sequence[Regex],
    terminators: bytes,
    utf8: bool,
) -> Lines:
    terms = Terms(terminators, utf8)
    whole = terms.search(trees)
    _require_at_most(whole.facts.cost, MOST_STEPS, "the patterns need")
    groups = split(terms, whole, GROUP_STEPS)
    used = subterms(groups)
    looks = [each.node for each in used if isinstance(each.node, Around)]
    largest = max(each.facts.cost for each in groups) + sum(n.body.facts.cost for n in looks)
    _require_at_most(largest, MOST_KERNEL_STEPS, "a pattern needs")

    alphabet = Alphabet(assembly, basis, used, terminators, utf8)
    breaks = alphabet.breaks
    if whole is terms.empty:
        return Lines(breaks, breaks)
    options = sum(len(each.node.options) for each in used if isinstance(each.node, Either))
    is_set = len(groups) > 1 or options >= _OPTIONS_IN_A_SET
    if is_set or any(each.ahead and children(each.body.node) for each in looks):
        alphabet.publish(with_tails=any(each.facts.width is None for each in alphabet.marks))
    matcher = Matcher(assembly, alphabet)
    if is_set:
        matcher.assertions.publish(_assertions(used))
    if len(groups) > 1:
        found = assembly.algebra.zeros
        for number, group in enumerate(groups, 1):
            found |= matcher.somewhere(options_of(group))
            (found,) = assembly.publish(f"group {number}", [found])
    else:
        found = _sieved(assembly, alphabet, matcher, groups[0])
    return Lines(scan_thru(found, ~alphabet.breaks), alphabet.breaks)


def _sieved(assembly: Assembly, alphabet: Alphabet, matcher: Matcher, term: Term) -> Bits:
    parts = {each: sieve.rare_part(each) for each in options_of(term)}
    found = matcher.somewhere([each for each, rare in parts.items() if not rare])
    if costly := [each for each, rare in parts.items() if rare]:
        rare = assembly.algebra.union(matcher.within(parts[each]) for each in costly)
        found |= matcher.starting_at(costly, sieve.near(assembly, rare, alphabet.breaks))
    return found


def _assertions(used: Sequence[Term]) -> list[Term]:
    """The terms of length zero that stand next to others."""
    outer = (each for each in used if each.facts.length != 0)
    inner = (child for each in outer for child in children(each.node))
    return list(dict.fromkeys(each for each in inner if each.facts.length == 0))


def _require_at_most(steps: int, most: int, subject: str) -> None:
    if steps > most:
        raise PatternError(
            f"{subject} {steps:,} steps, and the limit is {most:,}",
            hint="A counted repeat is written out in full unless all its matches have one length.",
        )
