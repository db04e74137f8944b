"""Times `barrier_direction` beside solvers of quadratic programmes, on the same problems."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from numpy.typing import NDArray

import lexsteer as ls
from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import Job, side_by_side

COUNTS = (16, 1024)
_LEVELS = 3
_PARAMETERS = 14  # seven control points in the plane


def section(seed: int) -> Section:
    """Each solver's time for each number of problems. The ratios are against the quickest DAQP."""
    figures = {str(count): side_by_side(jobs_for(count, seed)) for count in COUNTS}
    rows = []
    for count, solvers in figures.items():
        daqp = [row["median_ms"] for name, row in solvers.items() if name.startswith("DAQP")]
        for name, row in solvers.items():
            if daqp:
                row["speedup"] = min(daqp) / row["median_ms"]
            ratio = f"{row['speedup']:.2f}x" if daqp else ""
            rows.append((name, count, f"{row['median_ms']:.4f}", ratio))
    missing = "DAQP is not installed, so there is no ratio. Run: pip install daqp"
    return Section(
        ("directions",),
        figures,
        f"barrier_direction, on the CPU: {_LEVELS} levels, {_PARAMETERS} parameters",
        ("", "Problems", "Median ms", "Speed against the quicker DAQP"),
        rows,
        () if find_spec("daqp") else (missing,),
    )


def jobs_for(count: int, seed: int) -> dict[str, Job]:
    """Each installed solver's job, which gives the directions of `count` problems."""
    random = np.random.default_rng(seed)
    gradients = random.normal(size=(count, _LEVELS, _PARAMETERS))
    required = random.random((count, _LEVELS - 1))
    rows, least = torch.from_numpy(gradients), torch.from_numpy(required)
    jobs: dict[str, Job] = {
        "lexsteer, arrays": lambda: ls.barrier_direction(gradients, required),
        "lexsteer, tensors": lambda: ls.barrier_direction(rows, least),
    }
    if find_spec("daqp"):
        jobs |= _by_daqp(gradients, required)
    if find_spec("qpth"):
        solve = import_module("qpth.qp").QPFunction(verbose=-1, check_Q_spd=False)
        identity, nothing = torch.eye(_PARAMETERS, dtype=torch.float64), rows.new_empty(0)
        problem = (identity, -rows[:, -1], -rows[:, :-1], -least, nothing, nothing)
        jobs["qpth"] = lambda: solve(*problem)
    return jobs


def _by_daqp(gradients: NDArray[np.float64], required: NDArray[np.float64]) -> dict[str, Job]:
    """DAQP takes one problem at a time. Cutting them out, and joining the answers, is not timed."""
    daqp, identity, upper = import_module("daqp"), np.eye(_PARAMETERS), np.full(_LEVELS - 1, 1e30)
    problems = [
        (-rows[-1], rows[:-1], upper, least)
        for rows, least in zip(gradients, required, strict=True)
    ]
    jobs: dict[str, Job] = {
        "DAQP, solve": lambda: [daqp.solve(identity, *problem)[0] for problem in problems]
    }
    if hasattr(daqp, "Model"):
        model = daqp.Model()
        model.setup(identity, *problems[0])

        def in_one_workspace() -> list[NDArray[np.float64]]:
            answers = []
            for problem in problems:
                model.update(None, *problem)
                answers.append(model.solve()[0])
            return answers

        jobs["DAQP, one workspace"] = in_one_workspace
    return jobs
