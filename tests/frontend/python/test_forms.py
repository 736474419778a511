"""The shapes of nest that the optimiser relies on, and the printing of nodes that only it makes."""

import numpy as np
import pytest

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import ir
from polyopt.nest.affine import affine
from polyopt.nest.printer import expression_text, to_python
from tests.frontend.python.harness import define, nest_of


def loop_body(before, body, dtype, after="return t"):
    text = f"def f(a, n):\n    {before}\n    for i in range(n):\n        {body}\n    {after}"
    nest = nest_of(define(text), np.zeros(3, dtype), 3)
    [loop] = [node for node in nest.body if isinstance(node, ir.Loop)]
    return loop.body


@pytest.mark.parametrize(
    ("start", "update", "dtype", "op", "carrier"),
    [
        ("0", "t += a[i]", "i2", Op.ADD, Scalar.I16),
        ("0", "t += a[i] * a[i]", "f4", Op.ADD, Scalar.F32),
        ("0.0", "t = t + a[i]", "i4", Op.ADD, Scalar.F64),
        ("1", "t *= a[i]", "f8", Op.MUL, Scalar.F64),
        ("0", "t += 1 if a[i] else 0", "u1", Op.ADD, Scalar.I64),
        ("0", "t += a[i] > 0", "f8", Op.ADD, Scalar.I64),
        ("0", "t = max(t, a[i] + 1)", "i2", Op.MAX, Scalar.I16),
        ("False", "t |= a[i] > 0", "i2", Op.OR, Scalar.BOOL),
        ("math.inf", "t = min(t, a[i])", "f4", Op.MIN, Scalar.F32),
        ("-math.inf", "t = max(t, a[i])", "i4", Op.MAX, Scalar.I64),
        ("float('inf')", "t = min(t, a[i])", "i8", Op.MIN, Scalar.I64),
        ("sys.maxsize", "t = min(t, a[i])", "i4", Op.MIN, Scalar.I64),
        ("sys.maxsize", "t = min(t, a[i])", "f8", Op.MIN, Scalar.F64),
        ("-np.inf", "t = np.logaddexp(t, a[i])", "f8", Op.LOGADDEXP, Scalar.F64),
    ],
)
def test_reductions_are_plain(start, update, dtype, op, carrier):
    [store] = loop_body(f"t = {start}", update, dtype, after="a[0] = t")
    assert store.target.variable.type is carrier
    assert (store.value.op, store.value.operands[0], store.value.strict) == (op, store.target, None)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4"])
def test_a_conditional_update_repeats_its_operand(dtype):
    [branch] = loop_body("t = math.inf", "if a[i] < t: t = a[i]", dtype)
    [store] = branch.then
    candidate, best = branch.condition.operands
    assert (branch.condition.op, best) == (Op.LT, store.target)
    assert expression_text(candidate) == expression_text(store.value)


def test_a_tag_is_set_outside_the_loop():
    assert len(loop_body("t = 0", "t += a[i]", "f8", after="return t / n")) == 1


def test_affine_names_and_conditions_leave_no_data():
    [outer] = loop_body(
        "t = n - 1", "j = abs(t - i); k = j if i % 2 else 0\n        if j < 2 or a[k]: continue\n"
        "        a[-1] = 1", "f8",
    )  # fmt: skip
    [inner] = outer.then
    assert isinstance(outer.condition, ir.Holds)
    assert expression_text(inner.then[0].target) == "a[a.shape[0] - 1]"


def test_only_integers_that_shape_the_loops_are_sizes():
    f = define("def f(a, n, k, c):\n    for i in range(n): a[i + k] = c * i + c")
    roles = [each.role for each in nest_of(f, np.zeros(3), 1, 1, 1).arguments]
    assert roles == [ir.Role.ARGUMENT, ir.Role.SIZE, ir.Role.SIZE, ir.Role.ARGUMENT]


def test_each_web_has_its_own_variable():
    f = define("def f(a, x):\n    t = a[0]; a[1] = t; t = x * 2; a[2] = t")
    variables = nest_of(f, np.zeros(3, np.int8), 0.5).variables
    assert [(each.name, each.type) for each in variables] == [("t", Scalar.I8), ("t.2", Scalar.F64)]


def test_printing_a_planned_nest():
    size, zero = affine("a.shape[0]"), affine(0)
    a = ir.Variable("a", Scalar.I32, ir.Role.ARGUMENT, (size,))
    scratch = ir.Variable("a.packed", Scalar.I32, ir.Role.SCRATCH, (size,))
    k = (ir.Index(affine("lambda")),)
    half = ir.Apply(Op.TRUNCDIV, (ir.Access(a, k), ir.Const(2, Scalar.I32)))
    pack = (ir.Prefetch(ir.Access(a, k)), ir.Assign(ir.Access(scratch, k), half))
    add = ir.Reduce(ir.Access(a, k), Op.ADD, ir.Access(scratch, (ir.Index(affine("a_packed")),)))
    axes = ir.Axis("lambda", zero, size, False), ir.Axis("a_packed", zero, size, True)
    body = (
        ir.Loop("lambda", zero, size, 1, pack, None, ir.Mode.VECTOR),
        ir.Wavefront(*axes, (add,)),
    )
    text = to_python(
        ir.Nest("f", (a,), (), (ir.Scope((scratch,), body),), None, Span("", 1, 0, 0, ""))
    )
    assert "for lambda_ in range(a.shape[0]):  # vector" in text
    namespace, data = {}, np.array([-3, 9], np.int32)
    exec(text, namespace)
    namespace["f"](data)
    assert data.tolist() == [0, 12]
