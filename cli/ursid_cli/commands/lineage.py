from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ursid.errors import ProjectError, UrsidError, did_you_mean, errors_in
from ursid_cli import options


class GraphFormat(StrEnum):
    TREE = "tree"
    PLAIN = "plain"
    JSON = "json"
    MERMAID = "mermaid"


def lineage(
    asset: Annotated[
        str, Argument(metavar="[ASSET]", help="An asset, by path or name, or a folder of pipelines.")
    ] = ".",
    columns: Annotated[bool, Option("--columns", help="Trace each column too.")] = False,
    column: Annotated[str, Option(metavar="NAME", help="Trace only this column of the asset.")] = "",
    depth: Annotated[int | None, Option(min=1, metavar="N", help="Go at most this far. [default: all the way]")] = None,
    variables: options.Variables = None,
    variant: options.Variant = "",
    output: Annotated[GraphFormat, Option("--output", "-o", help="The form of the result.")] = GraphFormat.TREE,
    # Bruin's flag for what is the default here.
    full: Annotated[bool, Option("--full", hidden=True)] = False,
) -> None:
    """Show what an asset depends on, and what depends on it."""
    from ursid.analysis.lineage import ColumnId, ColumnLineage
    from ursid.analysis.project_problems import cycles_between
    from ursid.analysis.validation import graph_problems
    from ursid.project.graph import reach
    from ursid.project.project_graph import AssetId, NamedGraph, ProjectGraph, with_the_linked
    from ursid.requesting import new_request
    from ursid.workspace import Workspace, find_asset, place_of, readings
    from ursid_cli.terminal.graphs import Drawing

    place = place_of(asset)
    workspaces = Workspace.all_at([place], None)
    shown = [
        workspace.load(new_request(variant=each, overrides=overrides))
        for workspace, each, overrides in readings(workspaces, variant, variables or [])
    ]
    if errors := errors_in(each for loaded, run in shown for each in (*loaded.problems, *graph_problems(run.pipeline))):
        raise ProjectError(errors)
    pipelines, (loaded, run) = [run.pipeline for _, run in shown], shown[0]
    everything = with_the_linked(pipelines, loaded.root)
    if errors := list(cycles_between(ProjectGraph(everything), pipelines)):
        raise ProjectError(errors)
    project = ProjectGraph(everything, symbolic=True)
    graph = NamedGraph(project, project.id_of(run.pipeline) if len(shown) == 1 else "")
    names = [graph.names[AssetId(project.id_of(each), name)] for each in pipelines for name in each.by_name]
    if not (is_whole := Path(asset).is_dir() and asset not in names):
        is_in_one = len(shown) == 1 and asset not in graph.ids
        names = [find_asset(loaded, asset).name if is_in_one else graph.find(asset)]
    picture = Drawing(names, graph.upstream, graph.downstream, depth, is_whole)
    if columns or column or output is GraphFormat.JSON:
        traced = ColumnLineage(run, reach(graph.upstream, reach(graph.downstream, names)), graph)
        own = [ColumnId(name, each) for name in names for each in traced.columns[name]]
        if column and not (own := [each for each in own if each.column == column.lower()]):
            known = traced.columns[names[0]]
            raise UrsidError(f"No column `{column}` is known.", did_you_mean(column, known, "Declare it in `columns`."))
        picture = picture.with_columns(own, traced)
    print({GraphFormat.JSON: picture.as_json, GraphFormat.MERMAID: picture.as_mermaid}.get(output, picture.as_tree)())
