import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import wavy_paths

import lexsteer as ls
from lexsteer.config.parts import DECODERS
from lexsteer.yaml_files import YamlFile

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


def test_a_clouds_viewpoint_makes_the_space_behind_it_solid(tmp_path):
    np.save(tmp_path / "wall.npy", np.mgrid[0:0:1j, -0.1:0.1:41j, -0.1:0.1:41j].reshape(3, -1).T)
    text = (
        "max_step: 1\niterations: 0\nobjectives:\n  - name: clear\n    cost:\n"
        "      type: clearance\n"
        "      map: {cloud: wall.npy, low: [-.2, -.2, -.2], high: [.2, .2, .2], viewpoint: %s}"
    )
    behind = np.tile([0.15, 0, 0], (1, 2, 1))
    assert load(tmp_path, text % "null").steer(behind).satisfied.all()
    assert not load(tmp_path, text % "[-1, 0, 0]").steer(behind).satisfied.any()
    with pytest.raises(ls.InputError, match=r"rules.yaml:7: .*viewpoint must be a finite"):
        load(tmp_path, text % "[-1, 0]")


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
        ("spheres", "sphere", r":4: objectives\[0\].cost.*sphere.*'spheres'"),
        (
            "objectives",
            "decoder: {type: deltas, scal: 2}\nobjectives",
            ":2: decoder.scal: unknown key. Did you mean 'scale'",
        ),
        ("center", "centre", r":4: .*spheres\[0\] must have just the keys"),
        ("smoothness", "smoothnes", r":7: objectives\[1\].cost.type: .*Did you mean 'smoothness'"),
        ("1e-3", "0,001", ":5: .*valid number, but found '0,001'"),
        ("1e-3", "null", ":5: .*valid number, but found None"),
        ("0.02", "null", ":4: .*radius: cannot be null"),
        ("smoothness", "goal_distance, goal: null", ":7: .*goal: cannot be null"),
        ("0.02", "0,02", ":4: .*cost.02: has no value"),
        ("[2.0, 0.0]", "[true, 0.0]", r":4: .*center\[0\]: expected numbers, but found true"),
        ("1e-3", "2026-02-30", ":5: '2026-02-30' is not a possible date"),
        ("1e-3", "!!int much", ":5: 'much' is not a possible number"),
        ("1e-3", "!!bool maybe", ":5: 'maybe' is not a possible flag"),
        ("1e-3", "0x_", ":5: '0x_' is not a possible number"),
        ("1e-3", "1e999", ":5: .*too large"),
        ("0.02", "9" * 30, ":4: .*too large"),
        pytest.param("0.02", "0x" + "f" * 9000, ":4: .*too long for a number", id="digits"),
        ("0.02", "!!set {1}", ":4: .*tag 'set' is not read"),
        ("0.02", "{[1]: 2}", ":4: a key is a list"),
        ("smooth\n", '"\\UFFFFFFFF"\n', "not valid YAML.*backslashes"),
        ("max_step", "%YAML 1.7\n---\nmax_step", "not valid YAML.*%YAML"),
        ("smooth\n", "sm\x1booth\n", "without control characters"),
        ("name: smooth", "<<: {guide: no}\n    name: a\n    name: b", ":8: .*duplicate key 'name'"),
        ("name: smooth", "<<: 1\n    name: a", ":6: << merges only mappings"),
        ("max_step", '"a\\e[2J\\n": 1\nmax_step', r":1: a\\x1b\[2J\\n: unknown key"),
        ("objectives", "edit: {type: spline, pin_end: {context: p}}\nobjectives", "true or false"),
        ("objectives", "edit: {type: spline, pin_end: [false]}\nobjectives", "true or false"),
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
        (SIMPLE, "", "expected a mapping with objectives"),
        (SIMPLE, "a: &a [*a]", "inside its own anchor"),
        pytest.param(SIMPLE, "#" * 1_000_001, "limit of 1 MB", id="large"),
    ],
)
def test_a_mistake_gives_one_line_with_its_place(old, new, message, tmp_path):
    with pytest.raises(ls.InputError, match=message) as caught:
        load(tmp_path, SIMPLE.replace(old, new))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("addition", "place"),
    [
        ("decoder:\n  type: deltas\n  origin:\n", ":10: decoder.origin"),
        ("decoder: {type: deltas, heading: }", ":8: decoder.heading"),
        ("decoder: {type: lagged, gain: 1, lag: 0, motion}", ":8: decoder.motion"),
        ("decoder: {type: kinematics, state: }", ":8: decoder.state"),
        ("decoder: {type: 'mine:decode', gain: }", ":8: decoder.gain"),
        ("decoder:\n  type: deltas\n  rows:\n  - 1\n  -\n", r":12: decoder.rows\[1\]"),
        ("    target:  # later", r":8: objectives\[1\].target"),
        ("    steps:", r":8: objectives\[1\].steps"),
        ("max_deviation:", ":8: max_deviation"),
        ("serve: {context: {origin: }}", ":8: serve.context.origin"),
    ],
)
def test_a_blank_value_is_refused(addition, place, tmp_path):
    with pytest.raises(ls.InputError, match=f"{place}: has no value"):
        load(tmp_path, SIMPLE + addition)


@pytest.mark.parametrize(("origin", "distance"), [("null", 0), ("~", 0), ("{context: origin}", 5)])
def test_an_explicit_null_reads_nothing_from_the_context(origin, distance, tmp_path):
    steerer = load(
        tmp_path,
        f"max_step: 1\niterations: 0\ndecoder: {{type: deltas, origin: {origin}}}\n"
        "objectives: [{name: a, cost: {type: goal_distance, goal: [0, 0]}, target: null}]",
    )
    decision = steerer.steer(np.zeros((1, 2, 2)), context={"origin": [3, 4]})
    assert decision.costs.item() == pytest.approx(distance, abs=1e-3)


def test_the_context_can_give_a_value_inside_a_mapping(tmp_path, monkeypatch):
    given = {}

    class Spy(ls.decoders.Deltas):
        __module__ = "lexsteer.decoders"

        def __init__(self, rest):
            super().__init__()
            given.update(rest)

    monkeypatch.setitem(DECODERS.built_in, "deltas", Spy)
    load(tmp_path, SIMPLE + "decoder: {type: deltas, rest: {5: 0.5, 6: {context: gripper}}}")
    assert given == {5: 0.5, 6: ls.FromContext("gripper")}


def test_own_keys_come_before_merged_ones_and_the_first_merge_before_the_second(tmp_path):
    steerer = load(
        tmp_path,
        "max_step: 1\nobjectives:\n"
        "  - &a {name: a, cost: smoothness, tolerance: 1}\n"
        "  - &b {name: b, <<: *a, tolerance: 2, target: 7}\n"
        "  - {<<: [*a, *b], name: c}",
    )
    found = [(o.name, o.tolerance, o.target) for o in steerer.objectives]
    assert found == [("a", 1, None), ("b", 2, 7), ("c", 1, 7)]


def test_a_file_may_declare_yaml_1_1(tmp_path):
    (tmp_path / "old.yaml").write_text("%YAML 1.1\n---\n[010, yes, 1:30]")
    assert YamlFile(tmp_path / "old.yaml").content == [8, True, 90]


def nested(first, template, count):
    steps = (f"a{i}: &a{i} " + template.replace("*", f"*a{i - 1}") for i in range(1, count))
    return "\n".join([f"a0: &a0 {first}", *steps])


WIDE = "{" + ",".join(f"k{i}: 1" for i in range(5000)) + "}"
EXPLOSIVE = {
    "merges": (nested("{k: 1}", "{<<: [*,*,*,*,*,*,*,*,*]}", 12), "over a million"),
    "empty merges": (nested("{}", "{<<: [*,*,*,*,*,*,*,*,*]}", 12), "over a million"),
    "many merges": (f"a: &a {WIDE}\nb: [" + "{<<: *a}," * 15_000 + "]", "over a million"),
    "lists": (nested("1", "[*,*,*,*,*,*,*,*,*]", 12), "over a million"),
    "text": (nested("x" * 100_000, "[*,*,*,*,*,*,*,*,*]", 6), "over a million"),
    "deep": ("[" * 900_000, "over 50 deep"),
    "deep aliases": (nested("1", "[*]", 900), "over 50 deep"),
}
UNDER_A_CAP = """
import resource
from lexsteer.yaml_files import YamlFile
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
YamlFile("rules.yaml")
"""


@pytest.mark.parametrize("case", EXPLOSIVE)
def test_a_small_file_that_expands_is_refused_quickly_under_2_gb(case, tmp_path):
    text, cause = EXPLOSIVE[case]
    (tmp_path / "rules.yaml").write_text(text)
    command = [sys.executable, "-c", UNDER_A_CAP]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "InputError: rules.yaml:" in done.stderr
    assert cause in done.stderr.splitlines()[-1]
