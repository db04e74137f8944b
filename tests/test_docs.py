import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from doc_examples import ROOT, run_page
from navdp_stand_in import Policy

import lexsteer as ls

PAGES = ["README.md", "CHANGELOG.md"]
PAGES += [f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md"))]
GIVEN = {
    "docs/navdp.md": {
        "policy": Policy(),
        "goals": np.array([[20.0, 0, 0]]),
        "images": [0],
        "depths": [0],
    },
    "docs/arms.md": {"urdf": ROOT / "examples/arm/arm.urdf"},
    "docs/bodies.md": {"urdf": ROOT / "examples/arm/arm.urdf"},
    "docs/serving.md": {"client": SimpleNamespace(infer=lambda _: {"actions": np.ones((10, 7))})},
}


@pytest.mark.parametrize("page", [page for page in PAGES if page != "docs/lerobot.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, tmp_path, **GIVEN.get(page, {}))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]+)#?([^)]*)\)", (ROOT / page).read_text("utf-8")
    ):
        file = (ROOT / page).parent / target
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [
                heading.lower().replace(" ", "-").replace("`", "") for heading in headings
            ]


def test_the_depot_example_keeps_out_of_walls_and_zones(shared_data, tmp_path):
    maps = [
        shared_data / f"ros_maps/nav2_{name}/{name}.yaml" for name in ("depot", "depot_keepout")
    ]
    command = [sys.executable, ROOT / "examples" / "depot.py", *maps]
    output = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert re.search(r"^unsteered: .* [1-9]\d* in zones", output, re.M)
    assert re.search(r"^steered: ends [01]\.\d m .* 0 points in walls and 0 in zones", output, re.M)


def test_the_interface_page_names_everything_public():
    page = (ROOT / "docs/interface.md").read_text("utf-8")
    assert [name for name in ls.__all__ if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/method.md"])
def test_the_source_files_that_a_page_names_exist(page):
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / page).read_text("utf-8"))
    source = ROOT / "src/lexsteer"
    assert [path for path in paths if not (source / path).exists()] == ["src/lexsteer/"]


def test_the_so101_example_mends_a_sweep_through_its_box(robots, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["so101.py", str(robots / "SO101/so101_new_calib.urdf")])
    runpy.run_path(str(ROOT / "examples/so101.py"))
    assert re.search(r"clear +0\.0\d+ .* met", capsys.readouterr().out)
    assert (tmp_path / "so101.png").exists()
