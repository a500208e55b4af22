"""Our own faults, which must neither end the server nor give a secret away."""

import logging
import traceback
from collections.abc import Callable

_log = logging.getLogger("ursid.lsp")


def report(doing: str, error: BaseException) -> str:
    """Logs where it happened, and gives a line for the user. The error's words stay out: they may quote a file."""
    line = f"Ursid could not {doing}, because of a fault of its own ({type(error).__name__})."
    _log.error("%s\n%s", line, "".join(traceback.format_tb(error.__traceback__)))
    return line


def survive(doing: str, work: Callable[..., object], *arguments: object) -> None:
    try:
        work(*arguments)
    except Exception as error:
        report(doing, error)
