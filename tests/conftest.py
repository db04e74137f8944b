import os
import tarfile
from pathlib import Path

import pytest
import torch

from lexsteer.extras import MissingExtraError

SHARED = Path(__file__).parents[2] / "shared" / "data"
MAY_SKIP = not os.environ.get("LEXSTEER_NO_SKIPS")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that meets a missing extra skips, like one that asks for it through `require`."""
    try:
        return (yield)
    except MissingExtraError as error:
        if MAY_SKIP:
            pytest.skip(str(error))
        raise


@pytest.fixture(autouse=True)
def _seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def robots(shared_data, tmp_path_factory):
    """A folder with the real Panda's and SO-101's files."""
    folder = tmp_path_factory.mktemp("robots")
    for archive in ("motionbench/panda.tar.xz", "so101/so101.tar.xz"):
        with tarfile.open(shared_data / archive) as files:
            files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def device():
    """CUDA where there is one, so that the same suite checks both."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture(scope="session")
def require():
    """Skip for a missing tool or data set, except under .ci/run, which must run everything."""

    def check(present, what):
        if not present:
            (pytest.skip if MAY_SKIP else pytest.fail)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def shared_data(require):
    require(SHARED.is_dir(), "the data sets in ../shared/data")
    return SHARED
