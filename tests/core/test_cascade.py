import numpy as np
import pytest
import torch

import lexsteer as ls


def by_hand(costs, tolerances, values):
    alive = [index for index, row in enumerate(costs) if not np.isnan(row).any()]
    for level, tolerance in enumerate(tolerances):
        least = min(costs[index, level] for index in alive)
        alive = [index for index in alive if costs[index, level] <= least + tolerance]
    return min(alive, key=lambda index: costs[index, -1] if values is None else -values[index])


def from_table(table, **options):
    """Steer candidates whose costs are given: column k of the table is level k."""
    objectives = [
        ls.Objective(
            f"c{k}", lambda path, k=k: path[..., 0, k], **{n: v[k] for n, v in options.items()}
        )
        for k in range(len(table[0]))
    ]
    steerer = ls.Steerer(objectives, max_step=1, iterations=0)
    return lambda **call: steerer.steer(torch.tensor(table)[:, None], **call)


@pytest.mark.parametrize("with_values", [False, True])
def test_select_matches_the_cascade_by_hand(with_values):
    random = np.random.default_rng(0)
    costs = random.integers(-3, 4, (5, 40, 9, 3)) / 2
    costs[..., 1:, :][random.random((5, 40, 8, 3)) < 0.05] = np.nan
    values = random.normal(size=(5, 40, 9)) if with_values else None
    found = ls.select(costs, [0.5, 0, 1], values=values)
    for place in np.ndindex(5, 40):
        assert found[place] == by_hand(
            costs[place], [0.5, 0, 1], values[place] if with_values else None
        )


def test_infinite_costs_are_ordinary_and_nan_values_lose():
    costs = torch.tensor([[torch.nan, 0], [torch.inf, 2], [torch.inf, 1]])
    assert ls.select(costs, 0.0) == 2
    assert ls.select(torch.zeros(2, 1), 0.0, values=torch.tensor([torch.nan, -5])) == 1


@pytest.mark.parametrize(
    ("costs", "tolerances", "values", "message"),
    [
        (torch.zeros(0, 2), [0, 0], None, "at least one candidate"),
        (torch.zeros(3, 2), [0, -1], None, "zero or more"),
        (torch.zeros(3, 2), [0, 0, 0], None, "one for each level"),
        (torch.zeros(3, 2), [0, 0], torch.zeros(2), "one score for each"),
        (torch.tensor([[[0.0]], [[torch.nan]]]), [0], None, r"candidate at \[1\] has a NaN"),
    ],
)
def test_select_refuses_bad_input(costs, tolerances, values, message):
    with pytest.raises(ls.InputError, match=message):
        ls.select(costs, tolerances, values=values)


def test_costs_at_or_below_target_are_equal_and_drop_outs_are_recorded():
    decision = from_table([[-5.0, 2.0], [-1.0, 1.0], [0.5, 0.0]], target=[0.0, None])()
    assert decision.index == 1
    assert decision.dropped_at.tolist() == [1, 2, 0]


def test_a_tolerance_never_prefers_a_hard_miss():
    table, options = [[0.08, 5.0], [0.15, 0.0]], {"target": [0.0, None], "tolerance": [0.1, 0.0]}
    assert from_table(table, **options)().index == 1
    assert from_table(table, hard=[True, False], **options)().index == 0


def test_the_value_head_breaks_only_the_last_tie():
    steer = from_table([[0.0], [0.05], [1.0]], tolerance=[0.1])
    assert steer().index == 0
    assert steer(values=[0, 1, 9]).index == 1
    assert steer(values=lambda candidates: candidates[:, 0, 0]).index == 1


def test_a_value_function_sees_the_refined_candidates_and_ties_go_to_the_least_edited():
    steerer = ls.Steerer([ls.Objective("x", lambda p: p[..., 0, 0], target=0.0)], max_step=1.0)
    candidates = np.array([[[0.5]], [[-0.5]]])
    assert steerer.steer(candidates).index == 1
    seen = []
    decision = steerer.steer(candidates, values=lambda c: seen.append(c) or np.array([1.0, 0.0]))
    assert decision.index == 0
    np.testing.assert_array_equal(seen[0], decision.candidates)
