"""Times the first decision of a new process, with an empty cache of kernels and with a full one."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lexsteer import LexsteerError
from lexsteer.benchmarks.speed.section import Section

STEERERS = ("map", "hand", "arm")
_SCRIPT = Path(__file__).with_name("new_process.py")
# Run by its path, because importing this package would load more than a user's program does.
_RUN = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


def section() -> Section:
    """Two processes for each steerer, which share a cache that starts empty."""
    figures = {}
    for steerer in STEERERS:
        with TemporaryDirectory() as cache:
            for state in ("empty cache", "later process"):
                figures[f"{steerer}, {state}"] = measure(steerer, {"NUMBA_CACHE_DIR": cache})
    rows = [
        (
            name,
            *(f"{row[key]:.2f}" for key in ("torch_s", "first_decision_s", "warmed_up_s")),
            "" if row["beyond_torch_mb"] is None else f"{row['beyond_torch_mb']:.0f}",
        )
        for name, row in figures.items()
    ]
    return Section(
        ("startup",),
        figures,
        "start-up, on the CPU: a new process imports lexsteer, decides once, and calls warmup",
        ("", "import torch s", "First decision s", "With warmup s", "Peak MB"),
        rows,
        ["The last three columns count from the end of `import torch`."],
    )


def measure(steerer: str, environment: dict[str, str]) -> dict[str, float | None]:
    """The figures of one new process, which has `environment` on top of ours."""
    command = [sys.executable, "-c", _RUN, str(_SCRIPT), steerer]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise LexsteerError(f"The new process that times the {steerer} steerer failed: {reason}")
    figures: dict[str, float | None] = json.loads(done.stdout.splitlines()[-1])
    return figures
