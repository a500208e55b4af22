import time

import pytest

from support.servers import eventually


@pytest.fixture(autouse=True)
def clear_of_midnight():
    """A daily tick in the middle of a test would add a run."""
    eventually(lambda: time.time() % 86_400 < 86_400 - 120, 130)
