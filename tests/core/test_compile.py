"""The compiled path against the eager one. Each compilation is slow, so each test checks much."""

import subprocess
import sys

import pytest
import torch
from scenes import pillar, smooth, wavy_paths

import lexsteer as ls
from lexsteer.core.compiled import blocks
from lexsteer.core.compiled.inductor import _TUNED_RELEASES

pytestmark = pytest.mark.filterwarnings("error:lexsteer could not compile")


def graphs():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def test_a_compiled_batch_equals_eager_and_new_values_never_recompile(device):
    def to_goal(path, goal, weight):
        return weight * (path[..., -1, :] - goal).norm(dim=-1)

    def make(compile, max_step):
        clearance = ls.costs.Clearance(
            spheres=ls.FromContext("spheres"), sphere_mask=ls.FromContext("mask")
        )
        return ls.Steerer(
            [
                ls.Objective("clear", clearance, hard=True),
                ls.Objective("goal", to_goal, tolerance=0.1),
            ],
            max_step=max_step,
            max_deviation=0.6,
            decoder=ls.decoders.Deltas(0.25, dims=(0, 1), limits=(-2, 2)),
            edit=ls.edits.Spline(5),
            on_violation="hold",
            compile=compile,
        )

    for call, mode in enumerate([torch.enable_grad, torch.inference_mode, torch.no_grad]):
        with mode():
            actions = torch.randn(2, 4, 8, 3, dtype=torch.float64).to(device)
            actions[0, call] = torch.nan
            context = {
                "spheres": torch.rand(3, 3),
                "mask": [True, call > 0, False],
                "goal": ls.per_robot(torch.randn(2, 2)),
                "origin": [call or 0.5, -1],
                "weight": [1.5, 2.0, 3.5][call],
            }
            before = graphs()
            compiled = make(True, 0.1 + 0.01 * call).steer(actions, context=context)
            assert call == 0 or graphs() == before
            eager = make(False, 0.1 + 0.01 * call).steer(actions, context=context)
        torch.testing.assert_close(compiled.candidates, eager.candidates, equal_nan=True)
        torch.testing.assert_close(compiled.action, eager.action)
        assert torch.equal(compiled.dropped_at, eager.dropped_at)


def test_compiled_costs_are_those_of_the_rounded_action_and_follow_their_closure(device):
    settings = {}
    scale, shift = torch.tensor([1.0, 0.0], device=device)  # Two views of one tensor.

    def past_edge(path):
        return scale * path[..., 0].amax(-1) + shift - settings["edge"]

    edge = ls.Objective("edge", past_edge, target=0.0)
    steerer = ls.Steerer([edge], max_step=0.1, rule=ls.rules.DynamicBarrier(0.013), compile=True)
    actions = (1.3 + 0.01 * torch.randn(30, 2, 1)).to(device, torch.bfloat16)
    for value in (1.2345, 1.25):
        settings["edge"] = torch.tensor(value, device=device)
        decision = steerer.steer(actions)
        assert decision.action.dtype == torch.bfloat16
        assert torch.equal(decision.costs[:, 0], edge.cost(decision.candidates.float()))
        assert (decision.costs < decision.costs_before).all()


@pytest.mark.parametrize("cost", [lambda path: path.detach().sum((1, 2)), lambda path: path.sum()])
def test_a_faulty_cost_gets_the_same_error_as_eager(cost):
    with pytest.raises(ls.CostError, match="Objective 'mine'"):
        ls.Steerer([ls.Objective("mine", cost)], max_step=0.1, compile=True).steer(wavy_paths())


def test_a_cost_that_cannot_compile_warns_once_and_is_still_obeyed():
    branching = ls.Objective("branching", lambda p: smooth().cost(p) if p.sum() > 0 else p[:, 0, 0])
    steerer, paths = ls.Steerer([branching, pillar()], max_step=0.1, compile=True), wavy_paths()
    with pytest.warns(RuntimeWarning, match="runs it uncompiled"):
        steerer.steer(paths)
    eager = ls.Steerer([branching, pillar()], max_step=0.1).steer(paths)
    assert torch.equal(steerer.steer(paths).candidates, eager.candidates)


def test_compiled_code_follows_a_global_in_a_notebook():
    notebook = {}
    exec("def cost(path): return path[..., 0, 0] - EDGE", notebook)
    steerer = ls.Steerer(
        [ls.Objective("edge", notebook["cost"])], max_step=1, iterations=0, compile=True
    )
    for notebook["EDGE"] in (1.0, 2.0):
        assert steerer.steer(torch.zeros(1, 1, 1)).costs.item() == -notebook["EDGE"]


def test_a_second_process_reuses_the_compiled_code_but_not_for_another_cost():
    script = """
import sys, torch, lexsteer as ls
def cost(path):  # The number reaches the loop's body only inside a tensor.
    return (path - path.new_tensor([float(sys.argv[1]), 0.0])).square().sum((1, 2))
rule = ls.rules.WeightedSum([1], 0.5)
steerer = ls.Steerer([ls.Objective("a", cost)], max_step=0.5, rule=rule, compile=True)
x = steerer.steer(torch.zeros(1, 1, 2)).action[0, 0]
print(round(float(x), 3), torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
"""

    def run(goal):
        command = [sys.executable, "-W", "error:lexsteer", "-c", script, goal]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert run("1")[0] == "1.0"
    assert run("2")[0] == "2.0"
    assert run("1") == ["1.0", "1"]


@pytest.mark.skipif(not torch.__version__.startswith(_TUNED_RELEASES), reason="another PyTorch")
def test_an_iteration_makes_no_tensor_for_its_small_results():
    steerer, paths = ls.Steerer([smooth()], max_step=0.01, compile=True), wavy_paths()
    steerer.warmup(paths)

    def allocations(iterations):
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            assert steerer.steer(paths, iterations=iterations).iterations == iterations
        return sum(event.nbytes() > 0 for event in profile.kineto_results.events())

    assert 0 < allocations(11) - allocations(1) <= 10 * 4  # The state, a count and a condition.


def test_a_large_batch_is_compiled_once_for_its_blocks_and_equals_eager():
    def make(compile):
        near = ls.Objective("goal", ls.costs.GoalDistance())
        rule, decoder = ls.rules.WeightedSum([1], 0.1), ls.decoders.Deltas()
        return ls.Steerer([near], max_step=0.1, rule=rule, decoder=decoder, compile=compile)

    actions, values = torch.randn(2, 103, 100, 2, dtype=torch.float64), torch.rand(2, 103)
    context = {"goal": [0, 0], "origin": ls.per_robot([[1, 2], [-3, 0]])}
    assert len(blocks.split(actions.flatten(0, 1), robots=2)) == 6
    before = graphs()
    compiled, eager = (
        make(flag).steer(actions, context=context, values=values, frozen_rows=2)
        for flag in (True, False)
    )
    assert graphs() == before + 1
    torch.testing.assert_close(compiled.candidates, eager.candidates)
    torch.testing.assert_close(compiled.costs_before, eager.costs_before)
    assert torch.equal(compiled.index, eager.index)
