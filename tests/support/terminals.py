"""The `ursid` command on a terminal."""

import os
import pty
import re
from contextlib import suppress

from support.projects import URSID
from support.servers import process


def drawn_by(project, arguments):
    """All that it draws, without the escape codes."""
    ours, theirs = pty.openpty()
    variables = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with process(*URSID, *arguments.split(), cwd=project.root, stdout=theirs, env=variables):
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while data := os.read(ours, 65536):
                drawn += data
    os.close(ours)
    return re.sub(r"\x1b\[[0-9;?]*\w", "", drawn.decode())
