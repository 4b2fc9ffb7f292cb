"""Algorithm 3 and the batch problem, against a convex solver."""

import cvxpy as cp
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from plain_learners import algorithm_3

from skonline._solver.linear.cw import batch_kernel as solver
from skonline._solver.linear.losses import HINGES

SIGMAS = [0.05, 0.3, 1.0, 10.0]
BLOCKS = np.repeat(np.arange(5), [3, 3, 1, 4, 2])


@njit
def ascend(batch, dual, rule, sigma, n_sweeps):
    solver.ascend(batch, len(batch.losses), dual, rule, sigma, n_sweeps)


def penalty(v, blocks, sigma):
    norms = sum(cp.norm(v[blocks == k]) for k in np.unique(blocks))
    return sigma / 2 * cp.sum_squares(v) + cp.square(norms) / 2


def block_patterns(random):
    z = random.normal(size=len(BLOCKS))
    yield z
    yield z * (BLOCKS != 1) * (BLOCKS != 4)
    yield z * (BLOCKS == 2)
    yield z * np.array([100.0, 1, 1, 0.01, 1])[BLOCKS] / 10
    yield 0 * z
    yield np.r_[z[:3], -z[:3], z[6:]]  # Two blocks tie.
    yield np.r_[1.0, 0, 0, 0, -1, 0, 1, 0, 0, 0, 1, 0, -1]  # All do.


@pytest.mark.parametrize("sigma", SIGMAS)
def test_algorithm_3(sigma):
    for z in block_patterns(np.random.default_rng(0)):
        dual = solver.new_dual(0, len(z), 5)
        dual.squared_norms[:] = np.bincount(BLOCKS, z**2)
        solver.shrink_planes(dual, sigma)
        found = dual.shrinkage[BLOCKS] * z
        assert_allclose(found, algorithm_3(z, BLOCKS, sigma), atol=1e-12)

        v = cp.Variable(len(z))
        problem = cp.Problem(cp.Maximize(v @ z - penalty(v, BLOCKS, sigma)))
        best = problem.solve(cp.CLARABEL)
        assert_allclose(found, v.value, atol=1e-3)
        v.value = found
        assert problem.objective.value >= best - 1e-9


def random_problem(layout, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(20, len(BLOCKS))) * (random.random((20, len(BLOCKS))) < 0.7)
    losses, costs = random.normal(0.7, 1.0, 20), random.uniform(0.1, 3.0, 20)
    rows[3], losses[3], costs[4] = 0.0, 1.0, 0.0
    rows[5], losses[5] = 0.0, 0.0
    rows[7], losses[7] = rows[6], losses[6]
    if layout == "zero blocks":
        rows[:, np.isin(BLOCKS, [0, 3])] = 0.0
    if layout == "tied blocks":
        rows[:, BLOCKS == 1] = rows[:, BLOCKS == 0]
    return rows, 0 * BLOCKS if layout == "one block" else BLOCKS, losses, costs


def solve(rows, blocks, losses, costs, rule, sigma, n_sweeps):
    row_of, columns = rows.nonzero()
    batch = solver.new_batch(len(rows), len(columns))
    batch.starts[:] = np.searchsorted(row_of, np.arange(len(rows) + 1))
    batch.coordinates[:], batch.planes[:] = columns, blocks[columns]
    batch.values[:], batch.losses[:], batch.costs[:] = rows[row_of, columns], losses, costs
    dual = solver.new_dual(len(rows), len(blocks), blocks.max() + 1)
    ascend(batch, dual, rule, sigma, n_sweeps)
    return dual.alphas, dual.shrinkage[blocks] * dual.z


@pytest.mark.parametrize("layout", ["plain", "zero blocks", "tied blocks", "one block"])
@pytest.mark.parametrize("sigma", SIGMAS)
@pytest.mark.parametrize(("loss", "power"), [("hinge", 1), ("squared_hinge", 2)])
def test_ascent_closes_the_duality_gap(layout, sigma, loss, power):
    rows, blocks, losses, costs = case = random_problem(layout, seed=int(100 * sigma))
    v = cp.Variable(len(blocks))
    regulariser = penalty(v, blocks, sigma)
    primal = regulariser + costs @ cp.pos(losses - rows @ v) ** power / power
    least = cp.Problem(cp.Minimize(primal)).solve(cp.CLARABEL)
    minimiser = v.value

    duals = []
    for n_sweeps in [1, 3, 30, 300, 30_000]:
        alphas, v.value = solve(*case, HINGES[loss].power, sigma, n_sweeps)
        assert_allclose(v.value, algorithm_3(alphas @ rows, blocks, sigma), atol=1e-7)
        assert (alphas >= 0).all()
        assert (alphas <= np.where((power == 1) | (costs == 0), costs, np.inf)).all()
        conjugate = v.value @ (alphas @ rows) - regulariser.value
        price = (power - 1) / 2 * np.sum(alphas[costs > 0] ** 2 / costs[costs > 0])
        duals.append(alphas @ losses - price - conjugate)

    assert (np.diff(duals) >= -1e-9).all()
    assert primal.value - duals[-1] == pytest.approx(0, abs=1e-6)
    assert primal.value == pytest.approx(least, abs=1e-5)
    assert_allclose(v.value, minimiser, atol=1e-3)
