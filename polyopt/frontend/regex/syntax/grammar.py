"""Reads the structure of one pattern: alternatives, groups, repeats and assertions.

Extended and basic syntax differ in which operators take a backslash, and in where `^`, `$` and
`*` are ordinary characters.
"""

from __future__ import annotations

import re
from string import digits, whitespace

from polyopt.frontend.regex import ranges, unicode
from polyopt.frontend.regex.syntax import limits, nodes
from polyopt.frontend.regex.syntax.characters import bracket, escape, literal
from polyopt.frontend.regex.syntax.cursor import Cursor
from polyopt.frontend.regex.syntax.foreign import UNESCAPED, refuse_foreign
from polyopt.frontend.regex.tree import Anchor, Chars, Look, Regex

_LOOKS = {"=": (True, False), "!": (True, True), "<=": (False, False), "<!": (False, True)}
_BOUNDARIES = ("{start}", "{end}", "{start-half}", "{end-half}")  # Rust's, after \b
_NO_REFERENCES = "back-references are not supported"
_WHY = "Matching takes time linear in the text, which rules them out."
_REFUSED_GROUPS = (
    (("P=",), _NO_REFERENCES),
    ((">",), "atomic groups are not supported"),
    (("(",), "conditionals are not supported"),
    (("R", "&", "P>", "+", *digits, *(f"-{d}" for d in digits)), "recursion is not supported"),
)
# As in `g++` or `i++;`: what follows cannot need the letter back, so both readings agree.
_PLUS_PLUS = re.compile(r"(\w)\+\+(?!\1|[.[(]|\\[^\Wb])")


class Grammar:
    def __init__(self, cursor: Cursor, newlines: bool) -> None:
        """With `newlines`, a line may have them inside it."""
        self._cursor = cursor
        self._newlines = newlines
        self._mark = "\\" if cursor.basic else ""  # what comes before most operators
        self._plain_bracket = False  # a `\[` has been read, which a plain `]` may pair with
        self._open = 0  # groups around the cursor
        self._deepest = 0  # levels of groups and stacked repeats, in the piece being read

    def choice(self) -> Regex:
        options = [self._branch()]
        while self._cursor.take(self._mark + "|"):
            options.append(self._branch())
        return nodes.choice(options)

    def _branch(self) -> Regex:
        cursor = self._cursor
        parts: list[Regex] = []
        leading = True  # in basic syntax, there is nothing to repeat yet
        start = cursor.at
        while True:
            self._skip()
            if self._at_branch_end():
                return nodes.chain(parts)
            previous, start, deepest = start, cursor.at, self._deepest
            self._deepest = self._open
            leading = leading and cursor.basic and self._sees_assertion(first=not parts)
            if not cursor.basic and cursor.take("\\Q"):
                *quoted, atom = self._quoted() or [nodes.EMPTY]
                parts += quoted
            else:
                atom = self._atom(first=not parts)
            parts.append(atom if leading else self._repeats(atom, start))
            self._deepest = max(self._deepest, deepest)
            if cursor.syntax == "extended" and len(parts) > 1:
                if cursor.text[previous:start] == "\\<":
                    self._require_word(parts[-1], previous)
                if cursor.text[start : cursor.at] == "\\>":
                    self._require_word(parts[-2], start)

    def _require_word(self, neighbour: Regex, at: int) -> None:
        """`\\<\\/a` and `-\\>` could never match, and to Perl they are angle brackets."""
        cursor, word = self._cursor, unicode.word(self._cursor.utf8)
        if isinstance(neighbour, Chars) and not ranges.intersection(neighbour.ranges, word):
            raise cursor.error(
                "this is the edge of a word, yet no word is there", at, at + 2, UNESCAPED
            )

    def _at_branch_end(self) -> bool:
        cursor = self._cursor
        if not cursor.peek() or cursor.sees(self._mark + "|"):
            return True
        return self._open > 0 and cursor.sees(self._mark + ")")

    def _sees_assertion(self, first: bool) -> bool:
        cursor = self._cursor
        return (first and cursor.sees("^")) or cursor.sees(*(f"\\{each}" for each in "<>bB`'"))

    def _skip(self) -> None:
        """Passes comments, and the spaces that the flag `x` allows."""
        cursor = self._cursor
        while not cursor.basic:
            start = cursor.at
            if cursor.take("(?#"):
                cursor.only_perl()
                cursor.until(")", start)
            elif "x" in cursor.flags and cursor.take("#"):
                cursor.at = cursor.text.find("\n", start) + 1 or len(cursor.text)
            elif "x" not in cursor.flags or not cursor.run(whitespace):
                return

    def _quoted(self) -> list[Regex]:
        cursor = self._cursor
        cursor.only_perl()
        quoted = []
        while cursor.peek() and not cursor.take("\\E"):
            quoted.append(self._literal(cursor.next()))
        return quoted

    def _literal(self, character: str) -> Regex:
        return literal(character, "i" in self._cursor.flags, self._cursor.utf8)

    def _atom(self, first: bool) -> Regex:
        cursor = self._cursor
        start, character = cursor.at, cursor.peek()
        if character.isalnum():
            return self._literal(cursor.next())
        refuse_foreign(cursor)
        if cursor.take(self._mark + "("):
            return self._group(start)
        if character == "[":
            return bracket(cursor)
        if character == "\\":
            return self._escape()
        if not cursor.basic and self._bounds() is not None:
            if cursor.perl:
                raise cursor.error("there is nothing here to repeat", start)
            cursor.at = start
            return nodes.EMPTY
        cursor.at += 1
        if character == ".":
            return nodes.ANY if "s" in cursor.flags or not self._newlines else nodes.NOT_NEWLINE
        if character == "^" and (first or not cursor.basic):
            return nodes.edge(end=False, of_inner_lines=self._newlines and "m" in cursor.flags)
        if character == "$" and (not cursor.basic or self._at_branch_end()):
            return nodes.edge(end=True, of_inner_lines=self._newlines and "m" in cursor.flags)
        if character == ")" and cursor.perl:
            raise cursor.error("this ) closes no group", start)
        if character == "]" and cursor.nested and not self._plain_bracket:
            hint = r"For the characters themselves, write the last one as \]."
            raise cursor.error("a class within a class is not supported", cursor.nested, hint=hint)
        return self._literal(character)

    def _escape(self) -> Regex:
        cursor = self._cursor
        start = cursor.at
        if (found := escape(cursor)) is not None:
            return self._literal(chr(found)) if isinstance(found, int) else Chars(found)
        cursor.at += 1
        letter = cursor.next()
        if not letter:
            raise cursor.error("the pattern ends in a backslash", start)
        self._plain_bracket |= letter == "["
        if letter in "123456789":
            raise cursor.error(_NO_REFERENCES, start, hint=_WHY)
        if letter in "<>`'" and cursor.pcre:
            return self._literal(letter)
        if letter == "b" and not cursor.basic and cursor.sees(*_BOUNDARIES):
            cursor.only_perl()
            ahead = cursor.sees("{end")
            if cursor.until("}", start).endswith("-half"):
                return nodes.word(ahead, True, cursor.utf8)
            letter = ">" if ahead else "<"
        if letter in "<>bB":
            return nodes.boundary(letter, cursor.utf8)
        if letter in "`'":
            return Anchor(end=letter == "'")
        if cursor.basic:
            if letter == ")":
                raise cursor.error("this \\) closes no group", start)
            if letter.isascii() and letter.isalnum():
                message = f"\\{letter} has no meaning in basic syntax"
                raise cursor.error(message, start, hint="Perl's escapes need -E or -P.")
            return self._literal(letter)
        if letter in "AzZ":
            cursor.only_perl()
            if letter == "Z" and cursor.pcre and self._newlines:
                return nodes.before_last_newline()
            return Anchor(end=letter != "A")
        if letter in "gk" and cursor.sees(*"<{'-", *digits):
            raise cursor.error(_NO_REFERENCES, start, hint=_WHY)
        if letter.isascii() and letter.isalpha():
            hint = "A lookbehind, (?<=...), does the same job." if letter == "K" else None
            raise cursor.error(f"\\{letter} is not supported", start, hint=hint)
        return self._literal(letter)

    def _group(self, start: int) -> Regex:
        cursor = self._cursor
        opened, outer, look = cursor.at, cursor.flags, None
        if not cursor.basic and cursor.take("?"):
            cursor.only_perl()
            look = next((kind for mark, kind in _LOOKS.items() if cursor.take(mark)), None)
            if look is None and not self._group_options(start):
                if self._bounds() is not None:
                    raise cursor.error("flags cannot be repeated", start)
                return nodes.EMPTY  # the flags hold to the end of the group around them
        self._open += 1
        self._deepen(self._open, start)
        body = self.choice()
        self._open -= 1
        cursor.flags = outer
        if not cursor.take(self._mark + ")"):
            hint = None if cursor.basic else r"For the character itself, write \( or use -G."
            raise cursor.error("this group is never closed", start, opened, hint)
        if look is None:
            return body
        ahead, negated = look
        length = limits.lookahead(body) if ahead else 0
        if length is None:
            hint = "Each of its alternatives must match a fixed number of characters."
            raise cursor.error("lookahead of variable length is not supported", start, hint=hint)
        if length > limits.MOST_LOOKAHEAD:
            raise cursor.error(
                f"lookahead is limited to {limits.MOST_LOOKAHEAD:,} characters", start
            )
        return Look(body, ahead, negated)

    def _group_options(self, start: int) -> bool:
        """Reads a name or flags after `(?`, and tells whether a body follows."""
        cursor = self._cursor
        for marks, message in _REFUSED_GROUPS:
            if cursor.sees(*marks):
                raise cursor.error(message, start, cursor.at + 1)
        if cursor.take("|"):
            return True
        for opener, closer in (("P<", ">"), ("<", ">"), ("'", "'")):
            if cursor.take(opener):
                if not cursor.until(closer, start).isidentifier():
                    raise cursor.error("this is not a valid name for a group", start)
                return True
        on = cursor.run("imsx" + "u" * cursor.utf8)
        if on.count("x") > 1:
            raise cursor.error("the flag xx is not supported", start)
        off = cursor.run("imsx") if cursor.take("-") else ""
        cursor.flags = cursor.flags.union(on).difference(off)
        if not cursor.peek():
            raise cursor.error("this group is never closed", start)
        if (following := cursor.next()) not in ":)":
            raise cursor.error("the known flags are i, m, s and x", cursor.at - 1)
        return following == ":"

    def _deepen(self, depth: int, start: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > limits.MOST_DEPTH:
            message = f"groups and repeats nest more than {limits.MOST_DEPTH} deep"
            raise self._cursor.error(message, start)

    def _repeats(self, atom: Regex, atom_start: int) -> Regex:
        cursor = self._cursor
        stacked = False
        while True:
            self._skip()
            start = cursor.at
            if (bounds := self._bounds()) is None:
                return atom
            if lazy := not cursor.basic and start > atom_start and cursor.take("?"):
                cursor.only_perl()
            elif (
                not cursor.basic
                and cursor.sees("+")
                and (cursor.perl or not _PLUS_PLUS.match(cursor.text, atom_start))
            ):
                hint = r"For a plus sign, write \+. To repeat a repeat, put it in a group."
                raise cursor.error(
                    "possessive repeats are not supported", start, cursor.at + 1, hint
                )
            if stacked:
                self._deepen(self._deepest + 1, start)
            atom, stacked = nodes.repeat(atom, *bounds, lazy), True
            if max(bounds[0], bounds[1] or 0) > 1 and (excess := limits.excess(limits.size(atom))):
                raise cursor.error(excess, atom_start)

    def _bounds(self) -> tuple[int, int | None] | None:
        """Reads a repeat, if there is one here."""
        cursor, mark = self._cursor, self._mark
        start = cursor.at
        if cursor.peek() not in "*+?{\\":
            return None
        if cursor.take("*"):
            return 0, None
        if cursor.take(mark + "+"):
            return 1, None
        if cursor.take(mark + "?"):
            return 0, 1
        if not cursor.take(mark + "{"):
            return None
        counts = cursor.run(digits + ",").split(",")
        closed = cursor.take(mark + "}")
        if not cursor.basic and (not closed or (counts == [""] and (cursor.perl or start == 0))):
            cursor.at = start
            return None
        if not closed or counts == [""] or len(counts) > 2:
            raise cursor.error("a count is one number, or two with a comma, in braces", start)
        # Seven digits are enough to tell that a count is too large.
        numbers = [int(each.lstrip("0")[:7] or 0) for each in counts]
        if max(numbers) > limits.MOST_COUNT:
            raise cursor.error(f"a count can be at most {limits.MOST_COUNT}", start)
        if counts[-1] and numbers[0] > numbers[-1]:
            raise cursor.error("the counts are in the wrong order", start)
        return numbers[0], numbers[-1] if counts[-1] else None
