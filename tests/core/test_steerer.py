"""The steerer's interface: kinds of input, batches, context, modes and holding."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scenes import RULES, pillar, smooth, wavy_paths

import lexsteer as ls


def to_goal(path, goal):
    return (path[..., -1, :] - goal).norm(dim=-1)


def near_goal(path, goal):
    """Broadcasting would line a `(B, 1, D)` goal up with the candidates here, not the robots."""
    return (path - goal).square().sum((-2, -1))


def branching(path, goal):
    return to_goal(path, goal) if goal[0] > 0 else near_goal(path, goal)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_numpy_in_gives_numpy_out_and_the_input_is_untouched(dtype):
    paths = wavy_paths().numpy().astype(dtype)[::-1]
    paths.flags.writeable = False
    decision = ls.Steerer([pillar(), smooth()], max_step=0.1).steer(paths)
    assert (type(decision.action), decision.action.dtype) == (np.ndarray, dtype)
    assert decision.costs.shape == decision.costs_before.shape == (8, 2)
    assert type(decision.index) is int
    assert decision.satisfied.all()


def test_a_list_of_tensors_gives_tensors():
    decision = ls.Steerer([pillar()], max_step=0.1).steer(list(wavy_paths(dtype=torch.bfloat16)))
    assert decision.action.dtype == torch.bfloat16


@pytest.mark.parametrize("iterations", [0, 3])
def test_a_cost_that_writes_in_place_changes_nothing_else(iterations):
    def careless(path):
        path -= 5
        return path.square().sum((-2, -1))

    paths = wavy_paths()
    original = paths.clone()
    steerer = ls.Steerer(
        [ls.Objective("careless", careless), pillar()], max_step=0.1, iterations=iterations
    )
    decision = steerer.steer(paths)
    torch.testing.assert_close(decision.costs_before[:, 1], pillar().cost(original))
    decision.candidates.zero_()
    assert torch.equal(paths, original)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("cost", [to_goal, near_goal, branching])
@pytest.mark.parametrize("edit", [None, ls.edits.Spline(5)])
def test_a_batch_equals_separate_calls(rule, cost, edit, device):
    size = 4  # B = N = T, so that no wrong alignment can fail by its shape alone.
    actions = torch.randn(size, size, size, 3, dtype=torch.float64).to(device)
    own = {
        "goal": torch.randn(size, 2),
        "origin": torch.randn(size, 2),
        "heading": torch.randn(size),
    }
    own["spheres"] = torch.rand(size, 3, 3)
    clearance = ls.costs.Clearance(
        spheres=ls.FromContext("spheres"), radius=ls.FromContext("radius")
    )
    steerer = ls.Steerer(
        [ls.Objective("clear", clearance), ls.Objective("goal", cost)],
        max_step=0.1,
        decoder=ls.decoders.Deltas(0.3, dims=(0, 1)),
        edit=edit,
        rule=RULES[rule](2),
        iterations=5,
    )
    together = steerer.steer(
        actions, context={k: ls.per_robot(v) for k, v in own.items()} | {"radius": 0.1}
    )
    for robot in range(size):
        alone = steerer.steer(
            actions[robot], context={k: v[robot] for k, v in own.items()} | {"radius": 0.1}
        )
        torch.testing.assert_close(together.candidates[robot], alone.candidates)
        assert together.for_robot(robot).explain() == alone.explain()


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_works_in_the_callers_mode_call_after_call(mode, dtype):
    def make():
        mix = torch.eye(2) * 2
        objectives = [pillar(), ls.Objective("own", lambda path, goal: to_goal(path @ mix, goal))]
        scale = torch.ones(2)
        return ls.Steerer(
            objectives, max_step=0.1, decoder=lambda a: a * scale, edit=ls.edits.Spline(6)
        )

    paths = wavy_paths(dtype=dtype)
    with mode():
        steerer = make()
        results = [steerer.steer(paths.clone(), context={"goal": torch.ones(2)}) for _ in range(2)]
    expected = make().steer(paths, context={"goal": torch.ones(2)})
    for result in results:
        assert result.action.dtype == dtype
        torch.testing.assert_close(result.candidates, expected.candidates)


def test_a_learned_cost_gets_its_context_and_no_gradients():
    class Learned(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def forward(self, path, sign=1.0):
            return sign * self.layer(path).sum((-2, -1))

    cost = Learned()
    decision = ls.Steerer([ls.Objective("learned", cost)], max_step=0.1).steer(
        wavy_paths().requires_grad_(), context={"sign": -1}
    )
    assert (cost(decision.candidates) > -decision.costs_before[:, 0]).all()
    assert cost.layer.weight.grad is None
    assert not decision.action.requires_grad


def test_objectives_pick_named_outputs_and_slices():
    def decoder(actions, gain):
        return {"tip": gain * actions[..., :2], "tilt": actions[..., 2]}

    objectives = [
        ls.Objective("upright", lambda tilt: tilt.abs().amax(-1), target=0.1, on="tilt"),
        ls.Objective("soon", lambda tip: tip[..., 0].mean(-1), on="tip", steps=slice(0, 2)),
    ]
    actions = torch.full((2, 5, 4), 0.3)
    steerer = ls.Steerer(objectives, max_step=0.1, decoder=decoder, edit=ls.edits.Direct())
    decision = steerer.steer(actions, context={"gain": 2})
    assert decision.satisfied.all()
    assert (decision.action[:2, 0] < 0).all()
    assert torch.equal(decision.action[2:, :2], actions[0, 2:, :2])
    assert torch.equal(decision.action[:, 3], actions[0, :, 3])


def test_lead_in_is_the_point_before_the_slice():
    def first_step(path, lead_in):
        return path[:, 0, 0] - (0 if lead_in is None else lead_in[:, 0, 0])

    objectives = [
        ls.Objective("now", first_step),
        ls.Objective("later", first_step, steps=slice(2, None)),
    ]
    steerer = ls.Steerer(objectives, max_step=1, iterations=0)
    path = torch.tensor([[[1.0], [3.0], [7.0]]])
    assert steerer.steer(path).costs.tolist() == [[1, 4]]
    assert steerer.steer(path, context={"origin": [-1.0]}).costs.tolist() == [[2, 4]]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_nan_candidate_is_never_chosen_and_affects_no_other(rule, poison, device):
    steerer = ls.Steerer([pillar(), smooth()], max_step=0.1, rule=RULES[rule](2))
    paths = wavy_paths(device=device)
    clean = steerer.steer(paths)
    paths[clean.index, 3, 1] = poison
    decision = steerer.steer(paths)
    others = torch.arange(8) != clean.index
    assert decision.index != clean.index
    assert torch.equal(decision.candidates[others], clean.candidates[others])
    assert f"NaN: candidates [{clean.index}]" in decision.explain()


@pytest.mark.parametrize("on_violation", ["raise", "best"])
def test_all_nan_names_the_objective_and_the_robot(on_violation):
    steerer = ls.Steerer(
        [pillar(), ls.Objective("goal", lambda path, goal: to_goal(path, goal + 0 * goal))],
        max_step=0.1,
        on_violation=on_violation,
    )
    goals = ls.per_robot([[1.0, 1.0], [torch.inf, 0.0]])
    with pytest.raises(
        ls.ViolationError, match="robot 1: every candidate has a NaN cost, in 'goal'"
    ) as caught:
        steerer.steer(wavy_paths().view(2, 4, 16, 2), context={"goal": goals})
    assert caught.value.decision.for_robot(0).satisfied.all()


def test_under_hold_the_unfit_robots_stand_still_and_the_others_go_on():
    decoder = ls.decoders.Absolute(2.0, offset=(1.0, 0.0))
    steerer = ls.Steerer([pillar(hard=True)], max_step=0.01, decoder=decoder, on_violation="hold")
    actions = torch.zeros(3, 2, 4, 2)
    actions[1], actions[2, ..., 0] = torch.nan, 0.5
    origins = torch.tensor([[0.0, 0.0], [0.0, 1.0], [2.0, 1.0]])
    decision = steerer.steer(actions, context={"origin": ls.per_robot(origins)})
    assert decision.held.tolist() == [False, True, True]
    assert torch.equal(decision.action[0], actions[0, 0])
    torch.testing.assert_close(decoder(decision.action[1:]), origins[1:, None].expand(2, 4, 2))
    assert decision.explain().count("Holding still") == 2


def test_best_returns_the_miss_and_says_so():
    steerer = ls.Steerer([pillar(hard=True)], max_step=1e-3, on_violation="best")
    decision = steerer.steer(torch.tensor([[[2.0, 0.1]]]))
    assert (decision.held, decision.satisfied.tolist()) == (False, [False])


def test_explain_reports_the_movement_and_the_length():
    objective = ls.Objective("short", lambda path: path[..., -1, 0])
    decision = ls.Steerer([objective], max_step=0.25, iterations=2).steer(
        torch.tensor([[[0.0, 0], [2, 0]]])
    )
    assert "moved by up to 0.5, and its length went from 2 to 1.5" in decision.explain()
    with pytest.raises(dataclasses.FrozenInstanceError):
        decision.index = 1


def test_steerers_and_errors_cross_process_boundaries():
    steerer = pickle.loads(
        pickle.dumps(ls.Steerer([pillar(hard=True)], max_step=1e-3, compile=False))
    )
    with pytest.raises(ls.ViolationError) as caught:
        steerer.steer(torch.tensor([[[2.0, 0.1]]]))
    assert pickle.loads(pickle.dumps(caught.value)).decision.index == 0


def test_names_load_lazily_and_all_exist():
    probe = "import sys, lexsteer, lexsteer.cli; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", probe], check=True)
    assert all(getattr(ls, name) for name in ls.__all__)
    assert not hasattr(ls, "Steerrer")


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("edit", [ls.edits.Direct(), ls.edits.Spline()])
def test_frozen_rows_are_never_edited(rule, edit):
    actions = wavy_paths().diff(dim=1, prepend=torch.zeros(8, 1, 2))
    steerer = ls.Steerer(
        [pillar()], max_step=0.1, decoder=ls.decoders.Deltas(), edit=edit, rule=RULES[rule](1)
    )
    decision = steerer.steer(actions, frozen_rows=3)
    assert torch.equal(decision.candidates[:, :3], actions[:, :3])
    assert decision.costs.mean() < 0.5 * decision.costs_before.mean()
