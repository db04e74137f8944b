import numpy as np
import pytest
import torch
from PIL import Image
from scenes import wavy_paths

import lexsteer as ls

SIMPLE = """\
max_step: 5e-2
objectives:
  - name: keep-out
    cost: {type: clearance, spheres: [{center: [2.0, 0.0], radius: 0.5}], radius: 0.02}
    tolerance: 1e-3
  - name: smooth
    cost: {type: smoothness}
"""


def load(folder, text, encoding="utf-8"):
    (folder / "rules.yaml").write_bytes(text.encode(encoding))
    return ls.load_steerer(folder / "rules.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_the_same_steerer_as_python(encoding, tmp_path):
    objectives = [
        ls.Objective(
            "keep-out", ls.costs.Clearance(spheres=[[2, 0, 0.5]], radius=0.02), tolerance=0.001
        ),
        ls.Objective("smooth", ls.costs.Smoothness()),
    ]
    paths, loaded = wavy_paths(), load(tmp_path, SIMPLE.replace("\n", "\r\n"), encoding)
    assert torch.equal(
        loaded.steer(paths).candidates,
        ls.Steerer(objectives, max_step=0.05).steer(paths).candidates,
    )


def test_every_built_in_part_can_be_written(tmp_path):
    (tmp_path / "maps").mkdir()
    Image.new("L", (80, 40), 254).save(tmp_path / "maps" / "site.pgm")
    (tmp_path / "maps" / "site.yaml").write_text(
        "{image: site.pgm, resolution: 0.1, origin: [-2, -2, 0], negate: 0, "
        "occupied_thresh: 0.65, free_thresh: 0.2}"
    )
    steerer = load(
        tmp_path,
        """
format_version: 1
max_step: 0.1
max_deviation: 1
iterations: 2
on_violation: hold
decoder: {type: lagged, gain: 0.5, lag: 0.5, motion: null, dims: [0, 1],
          rows: [1, null], limits: [-1, 1], rest: {2: 0}}
edit: {type: spline, control_points: 5, pin_end: true}
rule: {type: dynamic_barrier, step_size: 0.1}
objectives:
  - {name: a, cost: {type: clearance, map: maps/site.yaml, radius: {context: size}},
     hard: yes, steps: [0, 4], on: path}
  - {name: b, cost: {type: keep_out, map: {polygons: [[[3, 3], [4, 3], [4, 4]]], resolution: 0.1}}}
  - {name: c, cost: {type: keep_in, half_spaces: [{point: [9, 0], normal: [1, 0]}]}}
  - {name: d, cost: {type: distance_on, map: {path: maps/site.yaml, unknown: occupied}}}
  - {name: e, cost: {type: footprint_risk, map: {path: maps/site.yaml, ramp: 0.35}}}
  - {name: f, cost: {type: speed_limit, limit: 2, dt: 0.1}}
  - {name: g, cost: {type: acceleration_limit, limit: 2, dt: 0.1}}
  - {name: h, cost: {type: follow_path, reference: [[0, 0], [1, 0]]}}
  - {name: i, cost: {type: consistency, executed: 4}, guide: false}
  - {name: j, cost: goal_distance, guide: false}
  - {name: k, cost: path_length, guide: false}
""",
    )
    context = {"size": 0.5, "goal": [1, 1], "previous_path": None}
    decision = steerer.steer(torch.zeros(2, 8, 3), context=context)
    assert decision.costs_before[0, [0, 2, 5, 9]].tolist() == pytest.approx(
        [-1.5, -9, -2, 2**0.5], abs=0.06
    )


def test_own_costs_come_from_the_configs_folder_with_their_arguments(tmp_path):
    cost = "{type: 'mine:cost', point: [1, 2], gain: {context: g}, axis: 1}"
    text = f"max_step: 1\niterations: 0\nobjectives:\n  - name: own\n    cost: {cost}"
    for sign in (1, -1):
        folder = tmp_path / str(sign)
        folder.mkdir()
        (folder / "mine.py").write_text(
            "def cost(path, point, gain, axis):\n"
            f"    return {sign} * gain * (path - point)[..., 0, axis]"
        )
        assert (
            load(folder, text).steer(np.zeros((1, 1, 2)), context={"g": 3}).costs.item()
            == -6 * sign
        )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "tolerance",
            "tolerence",
            r"rules.yaml:5: objectives\[0\].tolerence: unknown key. Did you mean 'tolerance'",
        ),
        ("max_step", "maxstep", "rules.yaml:1: maxstep: unknown key. Did you mean 'max_step'"),
        (
            "spheres",
            "sphere",
            r":4: objectives\[0\].cost.sphere: unknown key. Did you mean 'spheres'",
        ),
        ("center", "centre", r":4: .*spheres\[0\] must have just the keys"),
        ("smoothness", "smoothnes", r":7: objectives\[1\].cost.type: .*Did you mean 'smoothness'"),
        ("1e-3", "0,001", ":5: .*valid number, but found '0,001'"),
        ("1e-3", "", ":5: .*valid number, but found None"),
        ("1e-3", "-1", ":5: .*greater than or equal to 0"),
        ("5e-2", "true", ":1: max_step: .*valid number"),
        ("0.02", "2 cm", ":4: .*radius must be a finite number"),
        ("0.02", "", ":4: .*radius: has no value"),
        ("name: smooth", "name: keep-out", "Two objectives are named"),
        ("name: smooth", "name: smooth\n    hard: true", r":6: objectives\[1\]: .*has no target"),
        ("name: smooth", "name: a\n    name: b", ":7: not valid YAML: found duplicate key"),
        ("    tolerance", "\ttolerance", ":5: not valid YAML"),
        ("{type: smoothness}", "{type: acceleration_limit, limit: 1}", "needs the key 'dt'"),
        (
            "{type: smoothness}",
            "{type: clearance, map: gone.yaml}",
            r":7: .*map: Cannot read .*gone.yaml",
        ),
        ("{type: smoothness}", "nowhere:cost", ":7: .*cannot import 'nowhere:cost'"),
        ("{type: smoothness}", "!!python/object/apply:os.getcwd []", ":7: not valid YAML"),
        (
            "objectives",
            "edit: {type: spline, fit: no}\nobjectives",
            ":2: edit.fit: expected true or false",
        ),
        ("objectives", "format_version: 2\nobjectives", ":2: format_version"),
        (SIMPLE, "", "expected a mapping with max_step, objectives"),
        (SIMPLE, "a: &a [*a]", "over a million"),
        pytest.param(SIMPLE, "#" * 1_000_001, "limit of 1 MB", id="large"),
    ],
)
def test_a_mistake_gives_one_line_with_its_place(old, new, message, tmp_path):
    with pytest.raises(ls.InputError, match=message) as caught:
        load(tmp_path, SIMPLE.replace(old, new))
    assert "\n" not in str(caught.value)
