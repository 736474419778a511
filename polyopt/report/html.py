"""A report as HTML that needs no other file, no script and no network."""

from __future__ import annotations

import functools
import re

import jinja2
import pygments
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from polyopt.base.sizes import USUAL
from polyopt.frontend.source import C_SUFFIXES
from polyopt.report import model, wording
from polyopt.report.hardware import phrases
from polyopt.report.hardware.picture import array_picture
from polyopt.report.pictures.figures import Figures


def to_fragment(report: model.Explanation, figures: Figures | None) -> str:
    """One element with its own styles, which reach nothing outside it."""
    return _render("report.html", report, figures)


def to_page(report: model.Explanation, figures: Figures | None) -> str:
    return _render("page.html", report, figures)


def _render(template: str, report: model.Explanation, figures: Figures | None) -> str:
    language = "c" if report.file.lower().endswith(C_SUFFIXES) else "python"
    source = _highlighted("\n".join(line.text for line in report.source), language)
    return (
        environment()
        .get_template(template)
        .render(
            report=report,
            body="report.html",
            figures=figures,
            source=zip(report.source, source, strict=False),
            python=_highlighted(report.python.rstrip(), "python"),
            factored=_highlighted((report.factored or "").rstrip(), "python"),
            nominal_size=USUAL,
            wording=wording,
            phrases=phrases,
            array_picture=array_picture,
        )
    )


@functools.cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("polyopt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"prose": _prose, "formula": _formula, "cells": _cells}
    return made


def _highlighted(code: str, language: str) -> list[Markup]:
    lexer = get_lexer_by_name(language, stripnl=False)
    lines = pygments.highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="po-t-"))
    return [Markup(line) for line in lines.removesuffix("\n").split("\n")]


def _prose(text: str) -> Markup:
    """Backquotes mark code."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def _formula(amount: model.Amount) -> Markup:
    text = re.sub(r"\*\*(\d+)", r"<sup>\1</sup>", str(escape(amount.formula)))
    text = text.replace(" * ", "&#8239;·&#8239;").replace(" - ", " &minus; ")
    return Markup(f'<span class="po-formula">{"" if amount.exact else "≈ "}{text}</span>')


def _cells(cells: model.Cells) -> Markup:
    return Markup("<code>{}</code>").format(wording.partition(cells))
