"""`explain` and `emit` do without arguments as the command line does, and reports pickle."""

import json
import pickle

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk, edit_distance
from polyopt.cli import main


@pytest.mark.sample(1)
@pytest.mark.parametrize(("function", "spec"), [(cyk, "cyk"), (edit_distance, "edit-distance")])
def test_as_on_the_command_line(function, spec, capfd):
    kernel = polyopt.kernel(function)
    assert main(["explain", spec, "n=100", "--json"]) == 0
    assert kernel.explain(n=100).to_dict() == json.loads(capfd.readouterr().out)
    assert main(["emit", spec, "--to", "llvm"]) == 0
    assert kernel.emit("llvm").strip() == capfd.readouterr().out.strip()


def test_what_is_given_still_counts():
    kernel, table = polyopt.kernel(cyk, layout="source"), np.zeros((5, 5), np.float32)
    assert kernel.emit("c", table) == kernel.emit("c", table, 4) != kernel.emit("c")
    assert "v: float32" in str(kernel.explain(table))


def test_arguments_that_fit_no_parameter():
    with pytest.raises(polyopt.InputError, match="cyk has no parameter 'm'; it has v, n"):
        polyopt.kernel(cyk).explain(m=100)
    with pytest.raises(TypeError, match=r"cyk\(\): too many positional"):
        polyopt.kernel(cyk).emit("c", 1, 2, 3)


@pytest.mark.parametrize("layout", ["auto", "source"])
def test_a_report_pickles(layout):
    report = polyopt.kernel(cyk, layout=layout).explain(n=100)
    twin = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(report))))
    assert str(twin) == str(report)
    assert (twin.to_dict(), twin.to_html()) == (report.to_dict(), report.to_html())
