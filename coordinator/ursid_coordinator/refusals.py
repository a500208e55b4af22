"""The run store keeps a refused write's error and not its verdicts, so the error has to say which check it was."""

import re

_FAILED_CHECK = re.compile(r"The check `(.+?)` failed")


def refusing_checks(error: str) -> list[str]:
    return _FAILED_CHECK.findall(error)
