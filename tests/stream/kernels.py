"""Small kernels that the tests share."""

from polyopt import stream


@stream.kernel
def difference(src, dst):
    dst.push(src.peek(1) - src.peek(0))
    src.pop()


@stream.kernel
def scale(src, dst, by=2):
    dst.push(src.pop() * by)


@stream.kernel
def twice(src, dst):
    item = src.pop()
    dst.push(item)
    dst.push(item)


@stream.kernel
def add(left, right, dst):
    dst.push(left.pop() + right.pop())


@stream.kernel
def running_sum(src, dst, total):
    total[0] += src.pop()
    dst.push(total[0])


@stream.kernel
def positive(src, dst):
    item = src.pop()
    if item > 0:
        dst.push(item)


@stream.kernel
def by_sign(src, below, others):
    item = src.pop()
    if item < 0:
        below.push(item)
    else:
        others.push(item)


@stream.kernel
def merge(left, right, dst):
    dst.push(left.pop() if left.peek(0) <= right.peek(0) else right.pop())
