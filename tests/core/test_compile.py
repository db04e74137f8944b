"""`compile=True` against the eager path. Each compilation is slow, so each test checks much."""

import warnings

import pytest
import torch
from scenes import pillar, smooth, wavy_paths

import lexsteer as ls

pytestmark = [
    pytest.mark.filterwarnings("error:lexsteer could not compile"),
    pytest.mark.skipif(torch.__version__ < "2.7", reason="it cannot compile torch.func"),
]


def test_compiled_costs_and_decoders_give_the_eager_result_and_follow_their_inputs(device):
    settings = {}

    def to_goal(path, goal):
        return (path[..., -1, :] - goal).norm(dim=-1)

    def past_edge(path):
        return path[..., 1].amax(-1) - settings["edge"]

    def make(compile):
        objectives = [
            pillar(),
            ls.Objective("edge", past_edge, target=0.0),
            ls.Objective("goal", to_goal),
        ]
        options = {"max_step": 0.1, "iterations": 4, "compile": compile}
        return ls.Steerer(objectives, decoder=lambda actions: actions.cumsum(-2), **options)

    compiled, eager = make(True), make(False)
    for edge, mode in ((0.6, torch.enable_grad), (0.2, torch.inference_mode)):
        settings["edge"] = torch.tensor(edge, device=device)
        with mode():
            actions = wavy_paths(device=device, dtype=torch.float64).diff(dim=1).view(2, 4, 15, 2)
            context = {"goal": ls.per_robot(torch.randn(2, 2))}
            first, second = (each.steer(actions, context=context) for each in (compiled, eager))
        assert first.edits.any()
        torch.testing.assert_close(first.candidates, second.candidates, atol=1e-6, rtol=0)


def test_a_cost_really_runs_compiled():
    def cost(path):
        return path.sum((1, 2)) + 100 * torch.compiler.is_compiling()

    steerer = ls.Steerer([ls.Objective("a", cost)], max_step=0.1, iterations=0, compile=True)
    assert steerer.steer(torch.zeros(1, 1, 1)).costs.item() == 100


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
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert torch.equal(steerer.steer(paths).candidates, eager.candidates)
