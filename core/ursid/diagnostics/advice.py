"""Settings of an asset that run, but likely not as meant."""

from collections.abc import Iterable, Iterator

from ursid.config import Environment
from ursid.errors import Problem, did_you_mean
from ursid.project.asset import Asset, Kind, Strategy
from ursid.project.pipeline import Pipeline


def missing_connections(pipeline: Pipeline, assets: Iterable[Asset], environment: Environment) -> Iterator[Problem]:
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


def idle_merge(asset: Asset) -> Iterator[Problem]:
    is_merge = asset.is_materialized and asset.materialization.strategy is Strategy.MERGE
    if asset.platform and asset.platform.merges_whole_rows:
        return
    if is_merge and asset.primary_key and not any(each.update_on_merge or each.merge_sql for each in asset.columns):
        cause = "This `merge` adds rows with new keys and updates none, since no column has `update_on_merge`."
        remedy = "Add `update_on_merge: true` to each column that may change."
        yield asset.problem(("materialization", "strategy"), cause, remedy, warning=True)
