"""The run store keeps a refused write's error and not its verdicts, so the error has to say which check it was."""

from collections.abc import Iterable


def refusing_checks(error: str, labels: Iterable[str]) -> list[str]:
    """Those that the error says have failed, in its order."""
    places = {label: error.find(f"The check `{label}` failed") for label in labels}
    return sorted((label for label, place in places.items() if place >= 0), key=places.__getitem__)
