"""Inspect, Materialize and unit tests: what each needs of an asset, and the command that it comes to."""

from enum import StrEnum

from ursid.errors import ProjectError, UrsidError, errors_in
from ursid.frozen import frozen
from ursid.production import looks_like_production
from ursid.project.asset import Asset, Kind
from ursid.project.graph import Graph, reach
from ursid.project.variables import declared_overrides
from ursid_editor.files.saved import data_file_of
from ursid_editor.project.open_project import OpenPipeline, OpenProject
from ursid_editor.web.session import Session, pipeline_at

ROWS_SHOWN = 100


class Action(StrEnum):
    INSPECT = "inspect"
    MATERIALIZE = "materialize"
    TEST = "test"


@frozen
class Runnable:
    """What the page must know before it offers an action."""

    name: str
    kind: Kind
    # Its own comes first. It may keep its code or its data in another.
    files: list[str]
    gives_rows: bool
    has_tests: bool
    # The upstreams that it needs and that have never been built.
    unbuilt: list[str]
    environment: str
    # The actions that need a yes in this environment.
    asks_before: list[Action]


def runnable(project: OpenProject, file: str) -> Runnable | None:
    if not (pipeline := project.pipeline_of(file)):
        return None
    seeds = (each for each in pipeline.run.pipeline.assets if data_file_of(each) == file)
    if not (asset := project.asset_in(file) or next(seeds, None)):
        return None
    environment = pipeline.run.request.environment
    # Inspecting anything but a query runs code that can do as it likes.
    risky = [Action.MATERIALIZE, *([] if asset.kind in (Kind.SQL, Kind.SEED) else [Action.INSPECT])]
    return Runnable(
        asset.name,
        asset.kind,
        list(filter(None, dict.fromkeys([asset.origin.file, asset.origin.code_file, data_file_of(asset)]))),
        asset.kind is Kind.SQL or asset.is_staged,
        asset.origin.file in pipeline.loaded.tested_headers,
        _unbuilt(pipeline, asset),
        environment,
        risky if looks_like_production(environment) else [],
    )


def require_runnable(project: OpenProject, file: str) -> Runnable:
    if found := runnable(project, file):
        return found
    if errors := errors_in(project.problems_in(file)):
        raise ProjectError(errors)
    raise UrsidError(f"{file} is not an asset.", "Choose one on the canvas.")


def _unbuilt(pipeline: OpenPipeline, asset: Asset) -> list[str]:
    if asset.name not in (graph := Graph(pipeline.run.pipeline)).upstream:
        return []
    states = pipeline.states
    with_table = {name for name, each in states.items() if each.state}
    built = {name for name in with_table if states[name].latest}
    # A sensor or a script has no state, but what it waits for may have.
    edges = {name: [each for each in upstream if each not in built] for name, upstream in graph.upstream.items()}
    return sorted((reach(edges, [asset.name]) & with_table) - {asset.name})


def command(
    session: Session, action: Action, asset: Runnable, *, with_upstreams: bool, full_refresh: bool
) -> list[str]:
    """Each value is joined to its flag, and each path begins with `./`, so that none can be taken for a flag."""
    file = asset.files[0]
    pipeline, choices = pipeline_at(session.project, file), session.choices
    workspace = pipeline.workspace
    flags = {
        "environment": choices.environment
        or (asset.environment if asset.environment in workspace.config.environments else ""),
        "variant": pipeline.run.pipeline.variant,
        "start-date": choices.start_date,
        "end-date": choices.end_date,
        "config-file": session.given_config_file,
        "env-file": session.env_file,
    }
    shared = [f"--{name}={value}" for name, value in flags.items() if value]
    shared += [f"--var={each}" for each in declared_overrides(workspace.document, choices.variables)]
    if action is Action.INSPECT:
        # One row more shows whether there are others.
        return ["preview", f"./{file}", *shared, f"--limit={ROWS_SHOWN + 1}", "--output=json"]
    if action is Action.TEST:
        return ["unit-test", f"./{file}", *shared, "--output=json"]
    by_name = pipeline.run.pipeline.by_name
    paths = [f"./{by_name[name].origin.file}" for name in asset.unbuilt if with_upstreams]
    switches = {"--full-refresh": full_refresh, "--force": Action.MATERIALIZE in asset.asks_before}
    # A sensor that waited would hold up every other action.
    own = ["--sensor-mode=once", *(flag for flag, is_on in switches.items() if is_on)]
    return ["run", *paths, f"./{file}", *shared, *own]
