"""A real `ursid serve` for Chromium to visit."""

from contextlib import contextmanager

import pytest

from support.browsers import browser, faultless, page  # noqa: F401
from support.serving import TOKEN, served


@pytest.fixture
def visit(duck, page):  # noqa: F811
    """Serves `duck` and opens the page."""

    @contextmanager
    def visiting(route="/", *, expected=(), token=TOKEN, **variables):
        with served(duck, "--no-schedules", **variables) as server, faultless(page, server, expected):
            page.goto(f"{server.url}/{f'?token={token}' if token else ''}#{route}")
            yield server

    return visiting
