"""What `ursid validate` adds to the checks of a run: mostly things that run, but likely not as meant."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from ursid.analysis.connections import connection_problems
from ursid.analysis.python_problems import python_problems
from ursid.analysis.sql_analysis import finder_of, parse, parsed_body
from ursid.analysis.validation import unsupported_type
from ursid.asset_in_run import AssetInRun
from ursid.config import Environment
from ursid.errors import Problem, UrsidError, did_you_mean
from ursid.options import option
from ursid.project.asset import Asset, Kind, Strategy
from ursid.project.graph import Graph, reach
from ursid.project.loading import LoadedPipeline
from ursid.project.python_code import Module, PythonCode
from ursid.runs import RunSpec

_WRITING_CALL = re.compile(r"to_(csv|parquet|json|excel|pickle|feather)|(write|sink)_\w+|dump|save\w*|urlretrieve")
_FILE_NAME = re.compile(r"[\w*-]\.(csv|tsv|parquet|jsonl?|txt|xlsx?|pkl|pickle|joblib|arrow|feather|npy|zip|gz)$")


def advice(loaded: LoadedPipeline, run: RunSpec, names: Collection[str], environment: Environment) -> Iterator[Problem]:
    pipeline = loaded.pipeline
    graph, finder = Graph(pipeline, symbolic=True), finder_of(pipeline)
    written: dict[str, Asset] = {}
    named: dict[str, set[str]] = {}
    missing: dict[str, Problem] = {}
    for asset in (asset for asset in pipeline.assets if asset.name in names):
        asset_run = AssetInRun(run, asset, run.request.window)
        for name, problem in _missing_connections(asset_run, environment):
            missing.setdefault(name, problem)
        try:
            if not asset_run.enabled:
                continue
            yield from connection_problems(pipeline, asset, environment.connections)
            if asset.kind is Kind.UNSUPPORTED:
                yield unsupported_type(asset, warning=True)
            elif asset.kind is Kind.SQL:
                yield from _idle_merge(asset)
                words = list(asset_run.syntax.tokens(asset_run.sql))
                # Parsing is most of the cost, and finds nothing where no other asset's name is among the words.
                if finder.ending_in(words) - {asset.name, *graph.upstream[asset.name]}:
                    read = finder.read_by(parsed_body(asset_run))
                    yield from _undeclared_reads(asset_run, graph, read, asset_run.connection)
                named[asset.name] = _file_names([word.unquoted for word in words if word.kind == "string"])
                if any(word.word == "copy" for word in words) and any(word.word == "to" for word in words):
                    written |= dict.fromkeys(named[asset.name] - written.keys(), asset)
            elif asset.kind is Kind.SEED:
                named[asset.name] = _file_names([str(asset_run.parameters.get("path"))])
            elif asset.kind is Kind.PYTHON:
                code = PythonCode(asset, loaded.root)
                yield from python_problems(asset, code)
                for call in code.sdk_queries():
                    read = finder.read_by(parse(call.sql, asset_run))
                    yield from _undeclared_reads(asset_run, graph, read, call.connection or asset_run.connection)
                named[asset.name] = set().union(*map(_files_named_in, code.modules.values()))
                if any(map(_writes_files, code.modules.values())):
                    written |= dict.fromkeys(named[asset.name] - written.keys(), asset)
        except UrsidError as error:
            yield from error.problems
    yield from missing.values()
    yield from _passed_files(written, named, graph, pipeline.by_name)


def _missing_connections(asset_run: AssetInRun, environment: Environment) -> Iterator[tuple[str, Problem]]:
    """A warning only, since workers have config files of their own."""
    asset = asset_run.asset
    needed = {secret.key: "secrets" for secret in asset.secrets if asset.kind is Kind.PYTHON}
    if asset.kind not in (Kind.MARKER, Kind.UNSUPPORTED):
        needed[asset_run.connection] = "connection"
    for name, key in needed.items():
        if name and (backend := environment.backend) and name not in environment.connections:
            cause = f"There is no secret `{name}` in {backend}."
            yield name, asset.problem((key,), cause, backend.remedy_for_missing(name), warning=True)
        elif name and environment.config_file and name not in environment.connections:
            cause = f"The environment `{environment.name}` has no connection `{name}`."
            remedy = did_you_mean(name, environment.connections, f"Add it to {environment.config_file.name}.")
            yield name, asset.problem((key,), cause, remedy, warning=True)


def _idle_merge(asset: Asset) -> Iterator[Problem]:
    is_merge = asset.is_materialized and asset.materialization.strategy is Strategy.MERGE
    if asset.platform and asset.platform.merges_whole_rows:
        return
    if is_merge and asset.primary_key and not any(each.update_on_merge or each.merge_sql for each in asset.columns):
        cause = "This `merge` adds rows with new keys and updates none, since no column has `update_on_merge`."
        remedy = "Add `update_on_merge: true` to each column that may change."
        yield asset.problem(("materialization", "strategy"), cause, remedy, warning=True)


def _undeclared_reads(asset_run: AssetInRun, graph: Graph, read: set[str], connection: str) -> Iterator[Problem]:
    asset, pipeline = asset_run.asset, asset_run.run.pipeline
    undeclared = read - {asset.name, *graph.upstream[asset.name]}
    # To depend on an asset further down would close a circle: such a read is meant to see the last run's rows.
    for name in sorted(undeclared and undeclared - reach(graph.downstream, [asset.name])):
        other = pipeline.connection_of(pipeline.by_name[name])
        if not (other and connection and other != connection):
            cause = f"The SQL reads `{name}`, which is missing from `depends`."
            yield asset.problem(("depends",), cause, "Add it, so that it runs first.", warning=True)


def _file_names(words: list[str]) -> set[str]:
    return {PurePosixPath(word).name for word in words if "://" not in word and _FILE_NAME.search(word)}


@lru_cache(maxsize=512)
def _files_named_in(module: Module) -> set[str]:
    return _file_names(module.words)


@lru_cache(maxsize=512)
def _writes_files(module: Module) -> bool:
    for call in module.calls:
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        modes = [getattr(each, "value", None) for each in (*call.args, *(word.value for word in call.keywords))]
        if _WRITING_CALL.fullmatch(name) or (name == "open" and any(mode in ("w", "wb", "a") for mode in modes)):
            return True
    return False


def _passed_files(
    written: dict[str, Asset], named: dict[str, set[str]], graph: Graph, assets: dict[str, Asset]
) -> Iterator[Problem]:
    """One warning is enough: the remedy is the same for the whole pipeline."""
    for reader, files in named.items():
        for file in sorted(files & written.keys()):
            writer = written[file].name
            ends = [(writer, reader), (reader, writer)]
            for first, later in ends if writer != reader else []:
                if first in reach(graph.upstream, [later]):
                    cause = (
                        f"`{first}` seems to pass {file} on to `{later}`, and on a cluster they may not share a disk."
                    )
                    remedy = f"Run this pipeline with {option('one_worker')} there."
                    yield assets[later].problem((), cause, remedy, warning=True)
                    return
