import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    folder = os.environ.get("BREASTCAD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BREASTCAD_DATA does not name the folder of reference data")
    return Path(folder).resolve()
