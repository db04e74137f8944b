"""The runner as users meet it: the command, on a task of their own."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from scenes import run_command

import lexsteer as ls
from lexsteer.benchmarks.records import Job, RunFolder, RunSettings

BENCH = ("bench", "sample_task:Reach", "--repeats", "2", "--seed", "3", "--out", "run")
JOBS = 6 * 6 * 2 + 2 * 3  # methods x episodes x repeats, and two settings tuned on three episodes
SLOW = os.environ | {"EPISODE_SECONDS": "0.05"}


def new_folder(factory):
    folder = factory.mktemp("user")
    shutil.copy(Path(__file__).with_name("sample_task.py"), folder)
    return folder


def results(folder):
    return json.loads((folder / "run" / "results.json").read_text())


def calls(folder):
    log = folder / "calls.log"
    return log.read_text().split() if log.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def started(*arguments, cwd):
    with subprocess.Popen([sys.executable, "-m", *arguments], cwd=cwd, env=SLOW) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def folder(tmp_path_factory):
    return new_folder(tmp_path_factory)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = new_folder(tmp_path_factory)
    done = run_command(*BENCH, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


def test_methods_meet_the_same_episodes_and_baselines_are_tuned_on_others(finished):
    found = results(finished)
    methods = found["methods"]
    assert len(calls(finished)) == len(list((finished / "run").glob("*/*/*.json"))) == JOBS
    assert {(m["episodes"], m["repeats"], m["crashes"]) for m in methods.values()} == {(6, 2, 0)}
    assert len({m["metrics"]["world"] for m in methods.values()}) == 1
    assert methods["weighted-sum"]["settings"]["weights"] == [10, 1]
    assert methods["weighted-sum-no-cascade"]["settings"]["cascade"] is False
    assert methods["scale-free"]["violation_rate"] == 0 < methods["unsteered"]["violation_rate"]
    gap = methods["scale-free"]["preference_cost"] - methods["unsteered"]["preference_cost"]
    assert found["reference_minus"]["unsteered"]["preference_cost"]["mean"] == pytest.approx(gap)


def test_seeds_differ_between_stages_episodes_and_runs_but_repeats_share_the_world():
    def episode(stage="episodes", seed=0, index=0, repeat=0):
        return Job(
            stage=stage, group="m", settings={}, seed=seed, index=index, repeat=repeat
        ).episode

    others = [episode(), episode(stage="tuning"), episode(seed=1), episode(index=1)]
    assert len({item.world_seed for item in others}) == 4
    assert episode(repeat=1).world_seed == episode().world_seed
    assert episode(repeat=1).noise_seed != episode().noise_seed


def test_a_killed_run_resumes_with_nothing_lost_or_counted_twice(folder, finished):
    with started("lexsteer", *BENCH, "--workers", "1", cwd=folder):
        wait_until(lambda: len(calls(folder)) >= 20)
    saved = len(list((folder / "run").glob("*/*/*.json")))
    assert 15 < saved < JOBS
    time.sleep(0.5)  # An orphaned worker would go on writing to the log.
    (folder / "calls.log").unlink()
    assert run_command(*BENCH, cwd=folder).returncode == 0
    assert len(calls(folder)) == JOBS - saved
    assert results(folder) == results(finished)


def test_a_cluster_that_loses_a_worker_gives_the_same_results(folder, finished, require):
    require(find_spec("distributed"), "the cluster extra")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(started("dask", "scheduler", "--port", str(port), *local, cwd=folder))
        worker = ("dask", "worker", address, "--nthreads", "1", "--no-nanny", *local)
        workers = [stack.enter_context(started(*worker, cwd=folder)) for _ in range(2)]
        run = stack.enter_context(started("lexsteer", *BENCH, "--scheduler", address, cwd=folder))
        wait_until(lambda: calls(folder).count(str(workers[0].pid)) >= 5)
        workers[0].kill()
        assert len(calls(folder)) < JOBS
        assert run.wait(240) == 0
    assert set(calls(folder)) == {str(worker.pid) for worker in workers}
    assert results(folder) == results(finished)


def test_crashes_are_failures_with_their_reason(folder):
    done = run_command("bench", "sample_task:Fragile", "--out", "run", cwd=folder)
    assert "3 episodes crashed" in done.stderr
    summary = results(folder)["methods"]["fragile"]
    assert (summary["episodes"], summary["crashes"]) == (6, 3)
    assert summary["success_rate"] <= 0.5
    page = (folder / "run" / "report.html").read_text(encoding="utf-8")
    for reason in ("&lt;b&gt;simulator&lt;/b&gt; fell over", "process died", "finite number"):
        assert reason in page


def test_other_settings_foreign_folders_and_newer_records_are_refused(finished, tmp_path):
    settings = RunSettings.model_validate_json((finished / "run" / "run.json").read_text())
    with pytest.raises(ls.InputError, match="seed 3, not 4"):
        RunFolder(finished / "run", settings.model_copy(update={"seed": 4}))
    with pytest.raises(ls.InputError, match="methods"):
        RunFolder(finished / "run", settings.model_copy(update={"methods": settings.methods[:1]}))
    with pytest.raises(ls.InputError, match="something other than a run"):
        RunFolder(finished, settings)
    for content, message in (('{"format_version": 2}', "format version 2"), ("{", "damaged")):
        (tmp_path / "run.json").write_text(content)
        with pytest.raises(ls.InputError, match=message):
            RunFolder(tmp_path, settings)


def test_the_report_is_one_offline_page_that_a_browser_shows(finished, tmp_path, require):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    require(browser, "Chromium")
    page = (finished / "run" / "report.html").read_text(encoding="utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', page))
    probe = "<script>onload = () => document.body.dataset.shown = [...document.images].filter(i => i.naturalWidth).length</script>"  # noqa: E501
    (tmp_path / "page.html").write_text(page + probe, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    shown = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert 'data-shown="12"' in shown  # Paths and worst episodes of six methods.
    assert "<title>sample_task:Reach" in shown
    assert "&lt;script&gt;" in shown
    assert r"wall.\x1b[2J" in shown
