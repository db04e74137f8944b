"""A user's task, with switches for the runner's tests. They copy it beside their run."""

import os
import time
from pathlib import Path

import torch

import lexsteer as ls
from lexsteer.benchmarks import Controller, Method, Outcome, Task, standard_methods


class Reach(Task):
    """Stay at x <= 0, then be far to the right."""

    description = "<script>document.title = 'hacked'</script> Reach for the wall.\x1b[2J"
    preference_label = r"Gap in $\m$"
    episodes = 6
    tuning_episodes = 3

    def methods(self):
        return standard_methods(
            weights=[(0.0, 1.0), (10.0, 1.0)],
            weighted_steps=[0.05],
            alphas=[5.0],
            barrier_steps=[0.1],
        )

    def run(self, settings, episode):
        with Path("calls.log").open("a") as log:
            print(os.getpid(), file=log)
        time.sleep(float(os.environ.get("EPISODE_SECONDS", 0)))
        objectives = [
            ls.Objective("wall", lambda path: path[..., 0, 0], target=0.0),
            ls.Objective("right", lambda path: -path[..., 0, 0]),
        ]
        controller = Controller(settings, objectives, candidates=2, max_step=0.2)
        decision = controller.steerer.steer(0.3 * torch.randn(2, 1, 2)[: controller.candidates])
        x, y = controller.action(decision)[0].tolist()
        return Outcome(
            success=abs(x) < 0.3,
            violation=x > 0.1,
            preference_cost=-x,
            decision_ms=1.0,
            path=[(-1, 0), (x, y)],
            metrics={"world": episode.world_seed % 1000},
        )


class Fragile(Reach):
    def methods(self):
        return [Method("fragile", [{"rule": "unsteered"}])]

    def run(self, settings, episode):
        if episode.index == 1:
            raise RuntimeError("the <b>simulator</b> fell over")
        if episode.index == 2:
            os._exit(9)
        if episode.index == 3:
            return Outcome(
                success=True, violation=False, preference_cost=float("nan"), decision_ms=1
            )
        return super().run(settings, episode)
