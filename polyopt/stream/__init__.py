"""Stream programs: graphs of kernels that pop, peek and push, compiled and run in parallel.

@stream.kernel
def difference(src, dst):
    dst.push(src.peek(1) - src.peek(0))
    src.pop()

out = stream.pipeline(difference, difference).run(samples, threads=2)
"""

from polyopt.stream.graphs import Graph, identity, kernel, parallel, pipeline, splitjoin

__all__ = ["Graph", "identity", "kernel", "parallel", "pipeline", "splitjoin"]
