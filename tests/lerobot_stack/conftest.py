"""These tests run in the LeRobot environment: `make test-lerobot`."""

import os
from importlib.util import find_spec

if find_spec("lerobot") is None and not os.environ.get("LEXSTEER_NEEDS_LEROBOT"):
    collect_ignore_glob = ["test_*.py"]
