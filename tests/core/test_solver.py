"""The ordered solver against independent ones: HiGHS, DAQP and SLSQP."""

import daqp
import numpy as np
import pytest
import torch
from scipy.optimize import linprog, minimize

import lexsteer as ls
from lexsteer.core.solver import ordered_step, work_shape


def oracle_direction(gradients, required):
    """Relax each demand in turn with a linear program, then project with DAQP."""
    rows, granted = gradients[:-1], []
    for level, demand in enumerate(required):
        most = linprog(
            -rows[level],
            A_ub=np.vstack([-rows[:level], rows[level]]),
            b_ub=[*(-bound for bound in granted), demand],
            bounds=(None, None),
        )
        # Infeasible means that the levels above force this one past its demand.
        granted.append(demand if most.status == 2 else -most.fun - 1e-9)
    size = gradients.shape[1]
    upper = np.full(len(rows), 1e30)
    direction, _, flag, _ = daqp.solve(
        np.eye(size), -gradients[-1], rows.copy(), upper, np.array(granted), primal_tol=1e-8
    )
    assert flag > 0
    return direction


@pytest.mark.parametrize("levels", range(2, 9))
@pytest.mark.parametrize("size", [1, 2, 3, 12])
def test_direction_matches_the_oracle(levels, size, device):
    random = np.random.default_rng([levels, size])
    gradients = random.normal(size=(12, levels, size))
    required = random.uniform(0, 2, (12, levels - 1))
    found = ls.barrier_direction(torch.tensor(gradients, device=device), torch.tensor(required))
    expected = [oracle_direction(*case) for case in zip(gradients, required, strict=True)]
    np.testing.assert_allclose(found.cpu(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_zero_parallel_and_opposed_gradients_match_the_oracle(seed):
    random = np.random.default_rng(seed)
    pool = np.vstack([random.normal(size=(3, 5)), np.zeros(5)])
    gradients = pool[random.integers(4, size=6)] * random.choice([-3, -1, 0.5, 2], (6, 1))
    required = random.uniform(0, 2, 5)
    expected = oracle_direction(gradients, required)
    np.testing.assert_allclose(ls.barrier_direction(gradients, required), expected, atol=1e-5)
    single = ls.barrier_direction(gradients.astype("f4"), required.astype("f4"))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("count", [0, 200])
def test_a_batch_of_many_small_problems_matches_the_oracle(count):
    random = np.random.default_rng(0)
    gradients, required = random.normal(size=(count, 4, 5)), random.uniform(0, 2, (count, 3))
    expected = [oracle_direction(*case) for case in zip(gradients, required, strict=True)]
    found = ls.barrier_direction(gradients, required)
    np.testing.assert_allclose(found, np.reshape(expected, (count, 5)), rtol=1e-4, atol=1e-5)


def test_two_levels_follow_the_closed_form():
    top, lower = torch.randn(2, 50, 7, dtype=torch.float64)
    required = torch.rand(50, dtype=torch.float64)
    multiplier = ((required - (top * lower).sum(1)) / top.square().sum(1)).clamp_min(0)
    found = ls.barrier_direction(torch.stack([top, lower], dim=1), required[:, None])
    torch.testing.assert_close(found, lower + multiplier[:, None] * top)


def test_a_conflict_costs_the_higher_level_nothing():
    gradients = torch.tensor([[1e-6, 0.0], [-1e6, 0.0], [0.0, 1.0]], dtype=torch.float64)
    found = ls.barrier_direction(gradients, torch.tensor([2e-6, 1e9], dtype=torch.float64))
    assert found.tolist() == pytest.approx([2.0, 1.0])


def test_one_level_is_plain_descent_and_nan_counts_as_zero():
    gradient = torch.tensor([[1.0, torch.nan, torch.inf]])
    assert ls.barrier_direction(gradient, torch.zeros(0)).tolist() == [1.0, 0.0, 0.0]


@pytest.mark.parametrize("seed", range(20))
def test_each_level_gets_the_most_that_its_room_allows(seed):
    random = np.random.default_rng(seed)
    units = random.normal(size=(4, 3))
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    demands, room = random.uniform(-0.3, 1, 4), random.uniform(0.3, 1, 4)

    step, granted = np.zeros(3), []
    for level, unit in enumerate(units):
        budget = step @ step + room[level] ** 2
        above = {"type": "ineq", "fun": lambda s: units[: len(granted)] @ s - granted}
        ball = {"type": "ineq", "fun": lambda s, budget=budget: budget - s @ s}
        options = {"method": "SLSQP", "tol": 1e-13}
        most = minimize(lambda s, u=unit: -u @ s, step, constraints=[above, ball], **options)
        granted.append(min(demands[level], -most.fun - 1e-10))
        step = minimize(lambda s: s @ s, most.x, constraints=[above], **options).x

    weights = np.empty(4)
    ordered_step(units @ units.T, demands, room, np.empty(work_shape(4)), weights)
    np.testing.assert_allclose(weights @ units, step, atol=2e-4)


@pytest.mark.parametrize(
    ("gradients", "required", "message"),
    [
        ((9, 3), (8,), "1 to 8 levels"),
        ((3,), (2,), r"\(\.\.\., L, D\)"),
        ((3, 4), (3,), "each level"),
    ],
)
def test_wrong_shapes_are_refused(gradients, required, message):
    with pytest.raises(ls.InputError, match=message):
        ls.barrier_direction(torch.ones(gradients), torch.ones(required))


@pytest.mark.parametrize(("levels", "size", "case"), [(8, 3, 124), (8, 2, 41), (8, 2, 52)])
def test_rounding_from_nearly_dependent_gradients_is_no_new_direction(levels, size, case):
    random = np.random.default_rng([levels, size, 1])
    gradients = random.normal(size=(150, levels, size))[case]
    required = random.uniform(0, 2, (150, levels - 1))[case]
    expected = oracle_direction(gradients, required)
    np.testing.assert_allclose(ls.barrier_direction(gradients, required), expected, atol=1e-5)
