"""What is compiled when, large batches, and users' own kernels and rules."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numba.core import event
from scenes import RULES, pillar, smooth, wavy_paths

import lexsteer as ls

PACKAGE = Path(ls.__file__).parent
AFTER_WARMUP = """
import sys, numpy as np, torch, lexsteer as ls
from numba.core.dispatcher import Dispatcher

site = ls.fields.OccupancyMap(np.zeros((9, 9)), 1.0, (-4, -4))
clear = ls.costs.Clearance(site, spheres=ls.FromContext("posts"), radius=0.1)
steerer = ls.Steerer(
    [ls.Objective("clear", clear, hard=True)],
    decoder=ls.decoders.Deltas(speed=1), max_step=0.1, max_deviation=0.2, on_violation="hold",
)
steerer.warmup(np.zeros((2, 5, 2)), context={"posts": np.empty((0, 3))})

def refuse(self, *arguments):
    raise AssertionError(f"{self} compiles or loads")

Dispatcher.compile = refuse
for shape, dtype, radius in ((3, 9, 2), torch.float32, 0.02), ((40, 8, 4, 3), torch.bfloat16, 0.9):
    chunks = torch.full(shape, 0.3, dtype=dtype)
    context = {"posts": [[0.9] * shape[-1] + [radius]]}
    decision = steerer.steer(chunks, context=context, frozen_rows=1, limits=(-1, 1))
    print(np.any(np.asarray(decision.held)))
"""


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_after_a_warmup_that_needs_no_edit_no_shape_dtype_or_hold_compiles():
    assert run(AFTER_WARMUP).stdout.split() == ["False", "True"]


def test_compiling_is_announced_and_kept_until_any_kernel_changes(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "lexsteer", ignore=shutil.ignore_patterns("benchmarks"))
    script = "import lexsteer as ls; print(ls.select([[1.0], [float('nan')], [0.0]], 0.0))"
    places = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = run(script, **places), run(script, **places)
    assert ["is compiling" in done.stderr for done in (first, second)] == [True, False]
    assert first.stdout == second.stdout == "2\n"
    assert not list((tmp_path / "lexsteer").rglob("*.nb?"))  # The install may be read-only.

    # The cascade's kernel calls this function of another file.
    order = tmp_path / "lexsteer/core/order.py"
    order.write_text(order.read_text().replace("np.isnan(costs[m, level])", "m > 0"))
    assert run(script, **places).stdout == "0\n"


@pytest.mark.parametrize("shape", [(70, 8), (1, 1100)])
def test_a_large_batch_on_threads_equals_separate_calls(shape):
    robots, count = shape
    torch.set_num_threads(2)
    paths = wavy_paths(robots * count, dtype=torch.float64).view(*shape, 16, 2)
    posts = torch.tensor([2, 0, 0.4]) + 0.1 * torch.randn(robots, 1, 3)
    maps = [
        ls.fields.OccupancyMap(np.eye(60, dtype=bool), 0.1, (k / 99, 0.3), outside="free")
        for k in range(robots)
    ]
    clear = ls.costs.Clearance(ls.FromContext("site"), spheres=ls.FromContext("posts"))
    steerer = ls.Steerer([ls.Objective("clear", clear), smooth()], max_step=0.1, iterations=5)
    together = steerer.steer(
        paths, context={"posts": ls.per_robot(posts), "site": ls.fields.stack(maps)}
    )
    for robot in {0, robots - 1}:
        alone = steerer.steer(
            paths[robot, -8:], context={"posts": posts[robot], "site": maps[robot]}
        )
        assert torch.equal(together.candidates[robot, -8:], alone.candidates)


def above(path, gradient, ceiling):
    cost = 0.0
    for row in range(len(path)):
        if path[row, 1] > ceiling:
            cost += path[row, 1] - ceiling
            gradient[row, 1] = 1.0
    return cost


def test_a_users_kernel_steers_as_the_same_cost_in_pytorch_does():
    def in_pytorch(path, ceiling):
        return (path[..., 1] - ceiling).relu().sum(-1)

    paths, context = (
        wavy_paths(dtype=torch.float64).view(2, 4, 16, 2),
        {"ceiling": ls.per_robot([0.0, -0.2])},
    )
    first, second = (
        ls.Steerer([ls.Objective("low", cost, target=0.0), smooth()], max_step=0.1).steer(
            paths, context=context
        )
        for cost in (ls.costs.Kernel(above), in_pytorch)
    )
    assert first.edits.any()
    torch.testing.assert_close(first.candidates, second.candidates)
    with event.install_recorder("numba:compile") as compiles:
        ls.costs.Kernel(above, ceiling=1.0)(torch.zeros(3, 5, 2))
    assert not compiles.buffer


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda path, gradient: path[99, 0], "raised: IndexError"),
        (lambda path, gradient: path.no_such_method(), "cannot be compiled"),
    ],
)
def test_a_faulty_kernel_is_named(function, message):
    with pytest.raises(ls.CostError, match=f"'mine' {message}"):
        ls.Steerer([ls.Objective("mine", ls.costs.Kernel(function))], max_step=0.1).steer(
            wavy_paths()
        )


def test_the_order_holds_whatever_a_users_rule_proposes():
    class LastOnly(ls.rules.Rule):
        def weights(self, search):
            return np.tile([0.0, 1.0], (len(search.point.costs), 1))

    objectives = [pillar(), ls.Objective("centre", lambda path: path[..., 1].square().sum(-1))]
    paths = wavy_paths() * 0.1 + torch.tensor([1.8, 0.9])
    decision = ls.Steerer(objectives, max_step=0.05, rule=LastOnly()).steer(paths)
    assert (decision.costs[:, 0] <= 0).all()
    assert (decision.costs[:, 1] < 0.6 * decision.costs_before[:, 1]).all()


@pytest.mark.parametrize("rule", RULES)
def test_built_in_parts_work_inside_a_users_cost_and_decoder(rule, device):
    deltas, inner = ls.decoders.Deltas(0.5), ls.costs.GoalDistance([3, 1])
    actions, context = (
        torch.rand(2, 3, 6, 2, dtype=torch.float64, device=device),
        {"unit": ls.per_robot([1.0, 1.0])},
    )
    options = {"max_step": 9.0, "rule": RULES[rule](1), "iterations": 1, "rounds": 1}
    built_in = ls.Steerer(
        [ls.Objective("goal", inner, target=0)], decoder=deltas, edit=ls.edits.Direct(), **options
    )
    wrapped = ls.Steerer(
        [ls.Objective("goal", lambda path, unit: unit * inner(path), target=0)],
        decoder=lambda chunk: deltas(chunk),
        edit=ls.edits.Direct(),
        **options,
    )
    expected = built_in.steer(actions).candidates
    torch.testing.assert_close(
        wrapped.steer(actions, context=context).candidates, expected, atol=0.01, rtol=0
    )


def test_a_call_with_built_in_parts_passes_through_at_most_twenty_files():
    steerer = ls.Steerer([pillar(), smooth()], max_step=0.1, decoder=ls.decoders.Deltas())
    paths, files = wavy_paths(), set()
    steerer.warmup(paths)
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        steerer.steer(paths)
    finally:
        sys.setprofile(None)
    own = sorted(str(file.relative_to(PACKAGE)) for file in files if PACKAGE in file.parents)
    assert 10 < len(own) <= 20, own
