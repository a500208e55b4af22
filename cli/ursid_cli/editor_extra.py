"""The libraries that `ursid lsp` and `ursid edit` need, which are an extra."""

from importlib.util import find_spec

from ursid.errors import UrsidError, install_command


def require_the_editor() -> None:
    if not all(map(find_spec, ("jedi", "pygls", "watchfiles"))):
        raise UrsidError("The editor's libraries are not installed.", f"Install them: {install_command('editor')}")
