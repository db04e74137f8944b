"""Runs a page's examples in order, as a reader would."""

import re
import shlex
from pathlib import Path

from scenes import run_command

ROOT = Path(__file__).parents[1]


def run_page(page, folder, **given):
    """Blocks that begin with a file's name are saved; Python and `console` blocks are run."""
    whole = (ROOT / page).read_text("utf-8")
    for block in re.finditer(r"^```(\w+)\n(.*?)^```", whole, re.M | re.S):
        language, text = block.groups()
        if name := re.match(r"# (\w+\.(?:py|yaml))\n", text):
            (folder / name[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            lines_above = "\n" * whole.count("\n", 0, block.start(2))  # for the traceback
            exec(compile(lines_above + text, page, "exec"), given)
        elif language == "console":
            for line in text.splitlines():
                done = run_command(*shlex.split(line)[1:], cwd=folder)
                assert done.returncode == 0, done.stderr
