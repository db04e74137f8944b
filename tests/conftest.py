import os
from pathlib import Path

import pytest
import torch

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def _seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def device():
    """CUDA where there is one, so that the same suite checks both."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(scope="session")
def require():
    """Skip for a missing tool or data set, except under .ci/run, which must run everything."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("LEXSTEER_NO_SKIPS") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def shared_data(require):
    require(SHARED.is_dir(), "the data sets in ../shared/data")
    return SHARED
