"""A real `ursid edit`, and its API."""

import re
from contextlib import contextmanager
from urllib.parse import urlencode

from support.serving import Served


class Editor(Served):
    def __init__(self, command):
        super().__init__(command)
        self.token = re.search(r"token=(\S+)", command.output)[1]

    def ask(self, method, path, status=200, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        return super().ask(method, path, status, headers, **options)

    def address(self, file=""):
        return f"{self.url}/?token={self.token}" + (f"#/?{urlencode({'file': file})}" if file else "")


@contextmanager
def editing(project, arguments="", **variables):
    with project.started(f"edit --port 0 --no-browser {arguments}", **variables) as command:
        yield Editor(command)
