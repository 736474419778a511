"""A loop that is parallel or not, as its data decide.

polyopt profile examples/scatter.py x=float64 to=int64 n=8
"""


def scatter(x, to, y):
    for i in range(len(x)):
        y[to[i]] = x[i]
