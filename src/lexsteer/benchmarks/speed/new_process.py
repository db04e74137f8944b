"""The script that `startup` runs in a new process. It prints its times and its memory as JSON."""

import json
import re
import runpy
import sys
import time
from pathlib import Path
from typing import Any


def main(name: str) -> None:
    """Import PyTorch, and then time all that a program does up to its control loop."""
    began = time.perf_counter()
    import torch

    loaded, memory_before = time.perf_counter(), _peak_megabytes()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    steerer, candidates, context = _problem(name)
    steerer.steer(candidates, context=context)
    decided = time.perf_counter()
    steerer.warmup(candidates, context=context)
    warmed_up, memory = time.perf_counter(), _peak_megabytes()
    figures = {
        "torch_s": loaded - began,
        "first_decision_s": decided - loaded,
        "warmed_up_s": warmed_up - loaded,
        "beyond_torch_mb": memory - memory_before if memory and memory_before else None,
    }
    print(json.dumps(figures))


def _problem(name: str) -> tuple[Any, Any, dict[str, Any]]:
    """A steerer with the parts of the paper's, the hand's or the arm's workload, and its input."""
    import torch

    import lexsteer as ls

    options: dict[str, Any]
    context: dict[str, Any] = {}
    if name == "map":
        risks = (torch.rand(20, 20) < 0.3).repeat_interleave(10, 0).repeat_interleave(10, 1)
        lawn = ls.fields.RiskField.ramp(ls.fields.OccupancyMap(risks, 0.1, (-10, -10)))
        objectives = [ls.Objective("lawn", ls.costs.FootprintRisk(lawn))]
        options = {"decoder": ls.decoders.Deltas(0.25), "edit": ls.edits.Spline(7)}
        candidates = torch.eye(2)[0] + 0.1 * torch.randn(16, 24, 2)
    elif name == "hand":
        objectives = [
            ls.Objective("ball", ls.costs.Clearance(spheres=[[0.15, 0, 0, 0.05]])),
            ls.Objective("smooth", ls.costs.Smoothness()),
        ]
        options = {"decoder": ls.decoders.Deltas(0.012, dims=(0, 1, 2), limits=(-1, 1))}
        candidates = 0.5 * torch.eye(7)[0] + 0.1 * torch.randn(16, 50, 7)
    else:
        objectives = [
            ls.Objective("box", ls.costs.Clearance(boxes=[[0.4, -0.1, 0.4, 0.6, 0.1, 0.6]])),
            ls.Objective("smooth", ls.costs.Smoothness(), on="joints"),
        ]
        robots = runpy.run_path(str(Path(__file__).with_name("robots.py")))
        options = {"decoder": robots["seven_joints"]()}
        context["state"] = start = torch.tensor([-1.0, 0.3, 0, -1.8, 0, 2.1, 0])
        candidates = start + (torch.eye(7)[0] / 16 + 0.01 * torch.randn(16, 32, 7)).cumsum(1)
    return ls.Steerer(objectives, max_step=0.03, **options), candidates, context


def _peak_megabytes() -> float | None:
    """The most memory that this process has had, where the system tells."""
    if sys.platform == "linux":  # There, `getrusage` starts from the parent's peak.
        found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text("utf-8"))
        return int(found[1]) * 1024 / 1e6 if found else None
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


if __name__ == "__main__":
    main(sys.argv[-1])
