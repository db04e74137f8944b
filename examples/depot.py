"""Cross Nav2's depot under walls > keep-out > progress, with a policy that knows neither map.

    python examples/depot.py depot.yaml depot_keepout.yaml [PICTURE.png]

Both maps are in nav2_bringup/maps of github.com/ros-navigation/navigation2.
"""

import math
import sys

import torch

import lexsteer as ls
from lexsteer.benchmarks.networks import FlowPolicy
from lexsteer.benchmarks.toy import policy as toy

START, GOAL = (2.0, 9.0), (28.5, 3.5)
RADIUS = 0.3
EXECUTED = 3  # waypoints of each plan
SHRINK = 0.5  # the toy policy's paths are 10 m long; here they are 5 m


def drive(steerer, candidates):
    """Replan until the robot is at the goal. Returns its trail and the decisions."""
    network = FlowPolicy.load(toy.WEIGHTS, toy.ARCHITECTURE)
    ahead = toy.encode(torch.tensor([10.0, 0.0]))
    trail, decisions = [torch.tensor(START)], []
    while len(decisions) < 150 and math.dist(trail[-1], GOAL) > 1.0:
        x, y = (torch.tensor(GOAL) - trail[-1]).tolist()
        context = {"origin": trail[-1], "heading": math.atan2(y, x), "goal": GOAL}
        decision = ls.sample_flow(
            lambda sample, time: network.velocity(sample, time, ahead),
            torch.randn(candidates, toy.HORIZON, 2),
            steerer,
            noise_at=0,
            context=context,
        )
        trail.extend(steerer.decoder(decision.action, **context)[:EXECUTED])
        decisions.append(decision)
    return torch.stack(trail), decisions


def cells_under(site, trail):
    """How many points of the trail lie on a map's occupied cells, read without any cost."""
    columns, rows = ((trail - torch.tensor(site.origin[:2])) / site.resolution).long().T
    return int((site.cells[rows, columns] == 100).sum())


def main(map_file, mask_file, picture="depot.png"):
    torch.manual_seed(0)
    site, zones = ls.fields.load_ros_map(map_file), ls.fields.load_ros_map(mask_file)
    objectives = [
        ls.Objective("walls", ls.costs.Clearance(site, radius=RADIUS), tolerance=0.02, hard=True),
        ls.Objective("keep-out", ls.costs.KeepOut(zones, radius=RADIUS), tolerance=0.02),
        ls.Objective("progress", ls.costs.GoalDistance(), tolerance=0.1),
    ]
    offset = [SHRINK * value for value in toy.PATH_MEAN]
    decoder = ls.decoders.Absolute(SHRINK * toy.PATH_SCALE, offset=offset, frame="robot")
    options = {"max_step": 0.15, "decoder": decoder, "edit": ls.edits.Spline()}
    plain, _ = drive(ls.Steerer(objectives, iterations=0, on_violation="best", **options), 1)
    steered, decisions = drive(ls.Steerer(objectives, on_violation="hold", **options), 16)

    ax = ls.plot(decisions[len(decisions) // 2], picture)
    for name, trail, style in (("unsteered", plain, "r:"), ("steered", steered, "g-")):
        print(
            f"{name}: ends {math.dist(trail[-1], GOAL):.1f} m from the goal, with "
            f"{cells_under(site, trail)} points in walls and {cells_under(zones, trail)} in zones"
        )
        ax.plot(*trail.T, style, label=f"driven, {name}")
    ax.autoscale()
    ax.legend(fontsize="small")
    ax.figure.set_size_inches(11, 6)
    ax.figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
