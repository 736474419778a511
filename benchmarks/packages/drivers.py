"""Calls of the packages' public functions on small inputs. Each yields things to call."""

import importlib
import inspect
import sys
from functools import partial

import numpy as np

from benchmarks.packages.finding import Jitted, jit

LENGTH = 24


def _series(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).cumsum(-1)


def _public(name):
    module = importlib.import_module(name)
    return [(each, getattr(module, each)) for each in module.__all__]


def aeon_distances():
    one, other, several = _series(2, LENGTH), _series(2, LENGTH, seed=1), _series(4, 2, LENGTH)
    for name, function in _public("aeon.distances"):
        if "pairwise" in name:
            yield partial(function, several)
            yield partial(function, several, several[:3] + 1)
        else:
            for options in {}, {"window": 0.3}, {"independent": False}:
                yield partial(function, one, other, **options)
            yield partial(function, one[0], other[0])
    from aeon.clustering.averaging import elastic_barycenter_average
    from aeon.distances import create_bounding_matrix

    yield partial(create_bounding_matrix, LENGTH, LENGTH, itakura_max_slope=0.5)
    for method in "petitjean", "subgradient", "kasba":
        yield partial(elastic_barycenter_average, several, method=method, max_iters=1)


def aeon_estimators():
    """Those of the modules that have jitted functions, with the settings of aeon's own tests."""
    from aeon.base import BaseAeonEstimator, BaseCollectionEstimator

    def use(kind):
        estimator = kind._create_test_instance()
        if issubclass(kind, BaseCollectionEstimator):
            data, labels = _series(6, 1, LENGTH), np.arange(6) % 2
            estimator.fit(data, labels)
        else:
            estimator.fit(data := _series(3 * LENGTH) + 30)
        (getattr(estimator, "transform", None) or estimator.predict)(data)

    for name in sorted({each.__module__ for each in Jitted.found.values()}):
        for kind in vars(sys.modules[name]).values():
            is_own = inspect.isclass(kind) and kind.__module__ == name
            if is_own and issubclass(kind, BaseAeonEstimator):
                yield partial(use, kind)
    from aeon.classification.sklearn import ContinuousIntervalTree
    from aeon.transformations.collection.feature_based import Catch22

    yield partial(Catch22(outlier_norm=True).fit_transform, _series(2, 1, 2 * LENGTH))
    yield partial(ContinuousIntervalTree().fit, _series(LENGTH, 3), np.arange(LENGTH) % 2)


def tslearn():
    from tslearn import barycenters, clustering, metrics, piecewise

    one, other, several = _series(2, LENGTH).T, _series(2, LENGTH, seed=1).T, _series(4, LENGTH)
    one, other, several = one.copy(), other.copy(), several[..., None]
    for name, function in _public("tslearn.metrics"):
        if callable(function) and not inspect.isclass(function):
            yield partial(function, *((several, several) if "cdist" in name else (one, other)))
    for constraint in "itakura", "sakoe_chiba":
        yield partial(metrics.dtw, one, other, global_constraint=constraint)
    yield partial(metrics.lb_envelope, one, radius=3)
    yield partial(barycenters.softdtw_barycenter, several, max_iter=1)
    yield partial(barycenters.dtw_barycenter_averaging, several, max_iter=1)
    yield partial(clustering.KShape(2, max_iter=1, random_state=0).fit, several)
    sax = piecewise.SymbolicAggregateApproximation(6, 4)
    lines = piecewise.OneD_SymbolicAggregateApproximation(6, 4, 4)
    for model in sax, lines:
        yield lambda model=model: model.inverse_transform(model.fit_transform(several))
        yield partial(model.distance, several[0], several[1])


def librosa():
    import librosa

    sound, table = _series(4096).astype(np.float32), np.abs(_series(5, LENGTH)) + 0.1
    times = np.arange(LENGTH) / 2
    spans = np.stack([times, times + 1], 1)
    yield partial(librosa.sequence.dtw, table, table[:, ::-1].copy())
    yield partial(librosa.sequence.rqa, table.T @ table / 100)
    yield partial(librosa.sequence.viterbi, table / table.sum(0), np.full((5, 5), 0.2))
    yield partial(librosa.util.match_events, times, times + 0.1)
    yield partial(librosa.util.match_intervals, spans, spans + 0.1)
    yield partial(librosa.util.shear, table)
    yield partial(librosa.lpc, sound[:200], order=4)
    yield lambda: librosa.istft(librosa.stft(sound, n_fft=256))
    yield partial(librosa.filters.window_sumsquare, window="hann", n_frames=LENGTH, n_fft=64)
    yield partial(librosa.feature.stack_memory, table, n_steps=3)
    yield partial(librosa.cqt, sound, n_bins=12, fmin=1000)
    yield partial(librosa.interval_to_fjs, 1.25)


def quantecon():
    import quantecon as qe
    from quantecon import game_theory as games
    from quantecon import optimize, quad

    rng = np.random.default_rng(0)
    square, chain = rng.random((LENGTH, LENGTH)), qe.tauchen(LENGTH, 0.9, 1.0)
    game = games.NormalFormGame([games.Player(rng.random((4, 4))) for _ in range(2)])
    yield partial(chain.simulate, 50, random_state=0)
    yield partial(qe.markov.random_markov_chain(9, 3, True, random_state=0).simulate, 50)
    yield partial(qe.gth_solve, chain.P)
    yield partial(qe.rouwenhorst, LENGTH, 0.9, 1.0)
    yield partial(qe.markov.estimate_mc, rng.integers(0, 4, 50))
    yield lambda: qe.DiGraph(square > 0.5).period
    for pairs in False, True:
        problem = qe.markov.random_discrete_dp(12, 3, sa_pair=pairs, random_state=0)
        yield from (partial(problem.solve, each) for each in ("pi", "lp"))
    yield partial(qe.LinearStateSpace(square / LENGTH, square, square).simulate, 30, 0)
    yield partial(qe.cartesian, [np.arange(12.0), np.arange(5.0)])
    yield partial(qe.cartesian_nearest_index, square[:, :2], [np.arange(12.0), np.arange(5.0)])
    yield partial(qe.simplex_grid, 3, 12)
    yield from (partial(each, square[0]) for each in (qe.lorenz_curve, qe.gini_coefficient))
    for rule in quad.qnwcheb, quad.qnwlege, quad.qnwsimp, quad.qnwtrap, quad.qnwbeta, quad.qnwgamma:
        yield partial(rule, 13, 1.0, 2.0)
    yield partial(quad.qnwnorm, 13)
    yield from (partial(each, game) for each in (games.lemke_howson, games.support_enumeration))
    yield partial(games.vertex_enumeration, game)
    yield partial(games.RepeatedGame(game, 0.8).equilibrium_payoffs, options={"max_iter": 2})
    yield partial(games.blotto_game, 3, 3, 0.5, random_state=0)
    yield partial(games.ranking_game, LENGTH, random_state=0)
    yield partial(games.sgc_game, 4)
    yield partial(games.tournament_game, 6, 2, random_state=0)
    yield partial(optimize.linprog_simplex, square[0], square, square[1] + 1)
    yield partial(optimize.minmax, square)
    yield partial(optimize.lcp_lemke, square @ square.T, square[0] - 0.5)
    cubic, slope, bend = jit(lambda x: x**3 - 2), jit(lambda x: 3 * x**2), jit(lambda x: 6 * x)
    yield partial(optimize.newton, cubic, 2.0, slope)
    yield partial(optimize.newton_halley, cubic, 2.0, slope, bend)
    yield partial(optimize.newton_secant, cubic, 2.0)
    for search in optimize.bisect, optimize.brentq, optimize.brent_max:
        yield partial(search, cubic, 0.0, 2.0)
    yield partial(optimize.nelder_mead, jit(lambda x: -(x[0] ** 2) - x[1] ** 2), np.ones(2))
    yield partial(qe.compute_fixed_point, np.cos, np.ones(2), method="imitation_game", verbose=0)


def umap():
    import umap
    from umap import distances, sparse

    rng = np.random.default_rng(0)
    points = rng.random((40, LENGTH), np.float32)
    one, other = points[0] * (points[2] > 0.3), points[1] * (points[3] > 0.3)
    for table in distances.named_distances, distances.named_distances_with_gradients:
        yield from (partial(each, one, other) for each in table.values())
    lists = [y for x in (one, other) for y in (np.flatnonzero(x).astype(np.int32), x[x > 0])]
    for name, each in sparse.sparse_named_distances.items():
        yield partial(each, *lists, *[LENGTH] * (name in sparse.sparse_need_n_features))
    few = {"n_neighbors": 5, "n_epochs": 11, "random_state": 0, "init": "random"}

    def both_ways():
        model = umap.UMAP(**few).fit(points)
        model.inverse_transform(model.transform(points[:3] + 0.01))

    yield both_ways
    yield partial(umap.UMAP(**few).fit, points, np.arange(40) % 2)
    yield partial(umap.UMAP(**few, target_metric="l2").fit, points, points[:, 0])
    for options in {"densmap": True}, {"output_metric": "manhattan"}:
        yield partial(umap.UMAP(**few, **options).fit, points)


DRIVERS = aeon_distances, aeon_estimators, tslearn, librosa, quantecon, umap
