"""Holding the assets against the environment's connections."""

from collections.abc import Iterable, Iterator

from ursid.analysis.connections import connection_problems
from ursid.config import Environment
from ursid.errors import Problem, UrsidError, did_you_mean
from ursid.project.asset import Asset, Kind
from ursid.project.pipeline import Pipeline


class ConnectionCheck:
    def __init__(self, environment: Environment) -> None:
        self._environment, self._failure = environment, list[Problem]()

    def missing(self, pipeline: Pipeline, assets: Iterable[Asset]) -> list[Problem]:
        return self._unless_away(_missing(pipeline, assets, self._environment))

    def misused(self, pipeline: Pipeline, assets: Iterable[Asset]) -> list[Problem]:
        known = self._environment.connections
        return self._unless_away(each for asset in assets for each in connection_problems(pipeline, asset, known))

    def _unless_away(self, problems: Iterator[Problem]) -> list[Problem]:
        """A secrets backend that has failed is not asked again, or each keystroke would wait for it."""
        try:
            return self._failure or list(problems)
        except UrsidError as error:
            self._failure = error.problems
        return self._failure


def _missing(pipeline: Pipeline, assets: Iterable[Asset], environment: Environment) -> Iterator[Problem]:
    """Each at its first use. A warning only, since workers have config files of their own."""
    uses: dict[str, tuple[Asset, str]] = {}
    for asset in assets:
        needed = {secret.key: "secrets" for secret in asset.secrets if asset.kind is Kind.PYTHON}
        if asset.kind not in (Kind.MARKER, Kind.UNSUPPORTED):
            needed[pipeline.connection_of(asset)] = "connection"
        for name, key in needed.items():
            uses.setdefault(name, (asset, key))
    for name, (asset, key) in uses.items():
        if name and (backend := environment.backend) and name not in environment.connections:
            cause = f"There is no secret `{name}` in {backend}."
            yield asset.problem((key,), cause, backend.remedy_for_missing(name), warning=True)
        elif name and environment.config_file and name not in environment.connections:
            cause = f"The environment `{environment.name}` has no connection `{name}`."
            remedy = did_you_mean(name, environment.connections, f"Add it to {environment.config_file.name}.")
            yield asset.problem((key,), cause, remedy, warning=True)
