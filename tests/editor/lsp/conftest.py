import pytest

from support.language_client import editing
from support.shop import write_shop


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    root = write_shop(tmp_path_factory.mktemp("shop"))
    with editing(root, variables={"URSID_CACHE": str(tmp_path_factory.mktemp("cache"))}) as editor:
        yield editor


@pytest.fixture
def editor(_server):
    """One server for all the tests that leave the disk as it is."""
    yield _server
    _server.close_all()
