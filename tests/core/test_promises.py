"""The first five promises, on random hostile costs and on the actions as returned."""

import random
from dataclasses import replace

import pytest
import torch
from scenes import furthest, pillar, wavy_paths

import lexsteer as ls

EDITS = (
    ls.edits.Smooth(),
    ls.edits.Direct(),
    ls.edits.Direct(perpendicular=True),
    ls.edits.Spline(5),
    ls.edits.Spline(5, fit=True),
)
SHAPES = (
    lambda x: x.sum(-1),
    lambda x: x.relu().square().sum(-1),
    lambda x: x.amax(-1),
    lambda x: (5 * x).sin().sum(-1),
    lambda x: (x.square() + 0.01).sqrt().sum(-1) - 1,
    lambda x: x.sum(-1) + 3 * (4 * x[..., 0]).floor(),  # Its gradient knows nothing of the jumps.
)


class Case:
    """A random steering problem, and an independent way to score its actions."""

    def __init__(self, seed, dtype, device="cpu"):
        draw = random.Random(seed)
        torch.manual_seed(seed)
        self.precise = torch.float64 if dtype == torch.float64 else torch.float32
        self.candidates = (0.4 * torch.randn(12, 6, 2)).to(device, dtype)
        self.limit = draw.choice([None, 0.5])
        self.edit = draw.choice(EDITS)
        self.max_step, self.objectives = 0.2 if seed % 3 else None, []
        for level in range(draw.randint(1, 5)):
            matrix, shape = torch.randn(12, 3).to(device, self.precise) / 3, draw.choice(SHAPES)
            self.objectives.append(
                ls.Objective(
                    f"level {level}",
                    lambda path, m=matrix, f=shape: f((path.flatten(-2)[..., None] * m).sum(-2)),
                    tolerance=draw.choice([0.0, 0.01, 0.3]),
                    target=draw.choice([None, 0.0, 0.5, -1.0]),
                    guide=draw.random() < 0.8,
                )
            )

    def steer(self, objectives=None, **options):
        decoder = ls.decoders.Deltas(0.5, limits=self.limit and (-self.limit, self.limit))
        steerer = ls.Steerer(
            objectives or self.objectives,
            max_step=self.max_step,
            decoder=decoder,
            edit=self.edit,
            **options,
        )
        return steerer.steer(self.candidates)

    def score(self, actions):
        actions = actions.to(self.precise)
        path = (0.5 * (actions.clamp(-self.limit, self.limit) if self.limit else actions)).cumsum(
            -2
        )
        return torch.stack([objective.cost(path) for objective in self.objectives], dim=-1)


def floored(cost, objective):
    return cost if objective.target is None else max(cost, objective.target)


def really_mended(before, after, objective):
    if objective.target is None:
        return after < before - objective.tolerance + 1e-6
    return before > objective.target + objective.tolerance and after < before


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("seed", range(40))
def test_order_no_harm_and_no_silence(seed, dtype, device):
    case = Case(seed, dtype, device)
    decision = case.steer()
    before, after = case.score(case.candidates), case.score(decision.candidates)
    torch.testing.assert_close(decision.costs, after)
    torch.testing.assert_close(decision.costs_before, before)
    assert torch.equal(decision.action, decision.candidates[decision.index])

    for starts, ends in zip(before.tolist(), after.tolist(), strict=True):
        for start, end, objective in zip(starts, ends, case.objectives, strict=True):
            assert end <= floored(start, objective) + objective.tolerance + 1e-5
            if really_mended(start, end, objective):
                break

    top, chosen = case.objectives[0], after[decision.index].tolist()
    assert chosen[0] <= floored(before[:, 0].min().item(), top) + top.tolerance + 1e-5
    assert decision.satisfied.tolist() == [
        objective.target is None or cost <= objective.target + objective.tolerance
        for cost, objective in zip(chosen, case.objectives, strict=True)
    ]


def test_the_random_cases_are_really_edited():
    cases = [Case(seed, torch.float32) for seed in range(10)]
    shares = [
        (case.steer().candidates != case.candidates).any((1, 2)).float().mean() for case in cases
    ]
    assert sum(shares) / len(shares) > 0.6


@pytest.mark.parametrize("seed", range(40))
def test_units_change_nothing(seed):
    case = Case(seed, torch.float64)
    factors = (10 ** (12 * torch.rand(len(case.objectives), dtype=torch.float64) - 6)).tolist()
    scaled = [
        replace(
            objective,
            cost=lambda path, cost=objective.cost, factor=factor: factor * cost(path),
            tolerance=factor * objective.tolerance,
            target=None if objective.target is None else factor * objective.target,
        )
        for objective, factor in zip(case.objectives, factors, strict=True)
    ]
    plain, other = case.steer(), case.steer(scaled)
    torch.testing.assert_close(other.candidates, plain.candidates, rtol=0, atol=1e-6)
    assert other.index == plain.index


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_a_candidate_that_meets_every_target_comes_back_bit_for_bit(edit, dtype, device):
    paths = wavy_paths(32, dtype=dtype, device=device)
    paths[:, 0, 1] = -0.0
    progress = ls.Objective("progress", lambda path: -path[..., -1, 0], guide=False)
    steerer = ls.Steerer([pillar(tolerance=0.3), progress], max_step=0.1, edit=edit)
    decision = steerer.steer(paths)
    meets = decision.costs_before[:, 0] <= 0.3
    assert 0 < meets.sum() < 32
    assert torch.equal(decision.candidates[meets].view(torch.uint8), paths[meets].view(torch.uint8))
    assert (furthest(decision.candidates, paths)[~meets] > 0).all()


def test_a_missed_hard_objective_raises_with_its_decision():
    steerer = ls.Steerer([pillar(hard=True)], max_step=0.001)
    with pytest.raises(ls.ViolationError, match="hard objective 'pillar'") as caught:
        steerer.steer(0.1 * wavy_paths() + torch.tensor([1.8, 0.0]))
    assert caught.value.decision.satisfied.tolist() == [False]
    assert "MISSED" in caught.value.decision.explain()


def test_refinement_and_selection_share_one_tolerance():
    """The worse start is pulled up to its own ceiling, within a tolerance of the other's."""
    objectives = [
        ls.Objective("top", lambda path: path[..., 0, 0], tolerance=1.0, guide=False),
        ls.Objective("pull", lambda path: -path[..., 0, 0]),
    ]
    decision = ls.Steerer(objectives, max_step=0.1).steer(torch.tensor([[[0.0]], [[0.8]]]))
    assert decision.costs[1, 0] > 1.5
    assert 0.8 < decision.action.item() <= 1.0
