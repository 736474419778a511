"""Two findings of the thesis, from `Kernel.profile`. Every figure is a count, and so repeats.

python papers/edler-von-koch/reproduce.py
"""

import numpy as np

import polyopt

COSTS = (0, 5, 20, 50, 100, 1000)


@polyopt.kernel
def store(keys, values, table):
    """Fills a hash table, and lets the later of two keys that collide win."""
    for i in range(len(keys)):
        if keys[i] >= 0:
            table[keys[i] % len(table)] = values[i]
        else:
            table[-keys[i] % len(table)] = 0.0


@polyopt.kernel
def relax(source, target, cost, distance):
    """One sweep of Bellman and Ford's algorithm."""
    for e in range(len(source)):
        through = distance[source[e]] + cost[e]
        if through < distance[target[e]]:
            distance[target[e]] = through


def late_input(count=100):
    """Each input is 40 random keys for 32,768 places, and one key in a thousand is a deletion."""
    random = np.random.default_rng(4)
    inputs = []
    for _ in range(count):
        keys = random.integers(1 << 30, size=40) * np.where(random.random(40) < 0.001, -1, 1)
        inputs.append((keys, random.random(40), np.zeros(1 << 15)))
    return inputs, store.profile(*inputs).to_dict()


def graph(nodes, edges=100_000):
    random = np.random.default_rng(0)
    source, target = random.integers(nodes, size=(2, edges))
    return source, target, random.random(edges), 1000 * random.random(nodes)


def speculation(arguments, **costs):
    settings = {"cores": 8, "task": 50, "spawn": 0, "commit": 0, "squash": 0} | costs
    return relax.profile(*arguments, **settings).to_dict()["loops"][0]


def gains(arguments):
    """The thesis's three sweeps: each varies one cost, with the earlier ones at 20."""
    fixed = {}
    for name in ("spawn", "commit", "squash"):
        yield (
            name,
            [speculation(arguments, **fixed, **{name: n})["limits"]["speedup"] for n in COSTS],
        )
        fixed[name] = 20


def print_table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, row)), "|")
    print()


def main():
    _, profile = late_input()
    [loop], rows = profile["loops"], []
    for at, each in enumerate(profile["inputs"]):
        verdict = "sequential" if "sequential" in loop["by_input"][: at + 1] else "parallel"
        state = [verdict, *(f"{each[f'{x}_coverage']:.0%}" for x in ("dependence", "branch"))]
        if not rows or rows[-1][1:] != state:
            rows.append([at + 1, *state])
    print_table(["Inputs", "Verdict", "Dependence coverage", "Branch coverage"], *rows)
    print(f"{loop['by_input'].count('parallel')} inputs look parallel. {loop['witness']}\n")

    arguments = graph(20_000)
    loop = speculation(arguments)
    print(f"{loop['verdict']}; {loop['dependent_iterations']} dependent; {loop['limits']}\n")
    rows = ([name, *(f"{gain:.2f}" for gain in row)] for name, row in gains(arguments))
    print_table(["Cost of", *COSTS], *rows)


if __name__ == "__main__":
    main()
