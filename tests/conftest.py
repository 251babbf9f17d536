import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values, which is not part of the project."""
    path = os.environ.get("DOWNSCALE_SHARED")
    if not path:
        pytest.skip("DOWNSCALE_SHARED is not set")
    return Path(path)
