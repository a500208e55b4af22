"""A real `ursid edit` for Chromium to visit."""

from contextlib import contextmanager

import pytest

from support.browsers import browser, faultless, page  # noqa: F401
from support.editors import editing


@pytest.fixture
def edit(duck, page):  # noqa: F811
    """Edits `duck`, and opens the page at a file. `expected` has parts of the console's errors that are no fault."""

    @contextmanager
    def visiting(file="", arguments="", *, expected=()):
        with editing(duck, arguments) as editor, faultless(page, editor, expected):
            page.goto(editor.address(file))
            yield editor

    return visiting
