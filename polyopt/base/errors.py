"""The errors a user can cause, each with its place in the source, and the one they cannot."""

from __future__ import annotations

from typing import NamedTuple

_SHOWN = 160  # characters of a long line, on either side of the start of a span
_OUTCOME = "_polyopt_outcome"

# What any loop nest can raise by itself.
NEST_ERRORS = (ArithmeticError, IndexError, NameError, TypeError, ValueError)


class Span(NamedTuple):
    """A stretch of one source line. Lines count from 1, and columns in characters from 0."""

    file: str
    line: int
    start: int
    end: int
    line_text: str

    @property
    def text(self) -> str:
        return self.line_text[self.start : self.end]

    def annotate(self, message: str) -> str:
        """The message under this span's file and line, followed by the line and a caret."""
        first = self.start - _SHOWN // 2 if self.start > _SHOWN else 0
        part = self.line_text[first : self.start + _SHOWN]
        shown, indent = part.strip(), first + len(part) - len(part.lstrip())
        length = min(self.end - self.start, _SHOWN)
        caret = " " * max(self.start - indent, 0) + "^" * max(length, 1)
        return f"{self.file}:{self.line}: {message}\n    {shown}\n    {caret}"


class PolyoptError(Exception):
    """Something about the input that polyopt cannot accept."""

    others: tuple[PolyoptError, ...] = ()  # whatever else is in the way

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message, span, hint)
        self.message = message
        self.span = span
        self.hint = hint

    def __str__(self) -> str:
        text = self.span.annotate(self.message) if self.span else self.message
        text = f"{text}\n{self.hint}" if self.hint else text
        return "\n\n".join([text, *map(str, self.others)])


class SpecError(PolyoptError):
    """The function, or an argument of it, is outside the loop-nest language."""


class ScheduleError(PolyoptError):
    """An option asks for a plan that cannot be built or would change the result."""


class PatternError(PolyoptError):
    """A search pattern is malformed or unsupported."""


class InputError(PolyoptError):
    """A data file or a command-line value is malformed."""


class TranscodingError(InputError):
    """The input is invalid at the byte `offset`. `prefix` is the output for all before it."""

    def __init__(self, message: str, offset: int, prefix: bytes = b"") -> None:
        super().__init__(message)
        self.args = (message, offset)
        self.offset = offset
        self.prefix = prefix


class DeviceError(PolyoptError):
    """A device is missing or has failed."""


class InternalError(Exception):
    """A bug in polyopt, caught before it could give a wrong result."""


class Fault(NamedTuple):
    """A way in which compiled code can stop, and the exception that the caller then sees.

    The message is a `str.format` template over the integers that the code reports. A fault whose
    error is `SpecError` marks a limit of polyopt's, where Python itself would carry on.
    """

    error: type[Exception]
    message: str
    span: Span

    def exception(self, *values: int) -> Exception:
        message = self.message.format(*values)
        if issubclass(self.error, PolyoptError):
            return self.error(message, self.span)
        return as_outcome(self.error(self.span.annotate(message)))


def as_outcome(error: Exception) -> Exception:
    """Marks it as what the user's function raises, whose class may be any."""
    vars(error)[_OUTCOME] = True
    return error


def is_outcome(error: Exception) -> bool:
    """Anything else is a failure of the run."""
    return isinstance(error, NEST_ERRORS) or _OUTCOME in vars(error)


class AssumptionError(Exception):
    """Optimised code declined its arguments, with nothing written: run the careful variant."""
