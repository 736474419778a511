"""The architecture page quotes what the stages print. In a quotation, `...` stands for anything."""

import runpy

from polyopt.codegen.low.printer import to_text
from polyopt.codegen.lower.function import lower
from tests.docs.test_docs import blocks
from tests.partitions.harness import AVX2, scheduled

PAGE = "docs/internals/architecture.md"


def low_ir(function, *args):
    stage = scheduled(function, *args, layout="channels")
    return to_text(
        lower(stage.nest, stage.preconditions, AVX2, checked=False, disjoint=True, fuse=True)
    )


def test_the_stages_print_the_quoted_text(tmp_path, capsys):
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks(PAGE, "python")), encoding="utf-8")
    page = runpy.run_path(str(script))
    printed = capsys.readouterr().out + low_ir(page["cyk"].py_func, page["v"], 8)
    printed = " ".join(printed.split())

    quotations = blocks(PAGE, "text")
    assert quotations
    for quoted in quotations:
        rest = printed
        for piece in filter(None, (" ".join(each.split()) for each in quoted.split("..."))):
            _, found, rest = rest.partition(piece)
            assert found, f"{piece!r} is not printed where the page has it:\n{quoted}"
