"""Routes for a pipeline's graph, and for adding and removing its edges."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import BaseModel

from ursid.editing.differences import edits_between
from ursid.editing.header import add_dependency, remove_dependency
from ursid.errors import UrsidError
from ursid.frozen import frozen
from ursid.project.graph import reach
from ursid.project.project_graph import AssetId, ProjectGraph, has_links
from ursid.ranges import Edit
from ursid_editor.project.open_project import OpenPipeline, OpenProject
from ursid_editor.web.buffers import Buffer, Buffers
from ursid_editor.web.nodes import Assets, Node
from ursid_editor.web.session import NotFound, TheBuffers, TheProject, pipeline_at

router = APIRouter(prefix="/graph")


@frozen
class Graph:
    # With their upstreams in other pipelines.
    nodes: list[Node]
    # The rest of what another pipeline's `uri` lets them depend on.
    within_reach: list[Node]
    # The assets of other pipelines that depend on them.
    further_down: list[Node]


class Edge(BaseModel):
    file: str
    # A file. To remove a dependency that names no asset, that name or `uri`.
    upstream: str


class Earlier(BaseModel):
    """A file's text before a change, and its revision after it."""

    file: str
    text: str
    revision: str


@router.get("")
def read_graph(pipeline: str, project: TheProject) -> Graph:
    with project.lock:
        problems, home = project.problems(), pipeline_at(project, pipeline)
        nodes = Assets(project, home).nodes(problems)
        own, offered, readers = {each.file for each in nodes}, list[Node](), list[Node]()
        for other in project.pipelines:
            if other is not home and has_links(other.run.pipeline):
                outside = [replace(each, is_outside=True) for each in Assets(project, other).nodes(problems)]
                offered += [replace(each, upstream=(), undeclared=()) for each in outside if each.uri]
                readers += [each for each in outside if own.intersection(each.upstream)]
    used = {file for node in nodes for file in node.upstream}
    above = [each for each in offered if each.file in used]
    return Graph([*above, *nodes], [each for each in offered if each.file not in used], readers)


@router.post("/connect")
def connect(edge: Edge, project: TheProject, buffers: TheBuffers) -> Earlier:
    with project.lock:
        home, theirs = pipeline_at(project, edge.file), pipeline_at(project, edge.upstream)
        if not (name := Assets(project, theirs).names.get(edge.upstream)):
            raise NotFound(f"{edge.upstream} holds no asset.", "It may have been renamed or deleted.")
        if asset := project.asset_in(edge.file):
            _refuse_a_circle(project, home, asset.name, theirs, name)
        if theirs is not home:
            if not ((upstream := project.asset_in(edge.upstream)) and upstream.uri):
                raise UrsidError(f"`{name}` is in another pipeline, and has no `uri`.", "Give it one.", edge.upstream)
            name = upstream.uri
        before = buffers.read(edge.file)
        return _apply(buffers, before, add_dependency(edge.file, before.text, name, is_uri=theirs is not home))


@router.post("/disconnect")
def disconnect(edge: Edge, project: TheProject, buffers: TheBuffers) -> Earlier:
    with project.lock:
        home, before = pipeline_at(project, edge.file), buffers.read(edge.file)
        upstream = project.asset_in(edge.upstream)
        names = [Assets(project, home).names.get(edge.upstream), upstream.uri if upstream else ""]
        if edits := remove_dependency(edge.file, before.text, *(list(filter(None, names)) or [edge.upstream])):
            return _apply(buffers, before, edits)
    remedy = "It may come from `default` in pipeline.yml, or from a template. Change it there."
    raise UrsidError("This dependency is not written in the asset's header.", remedy, edge.file)


@router.post("/undo")
def undo(earlier: Earlier, project: TheProject, buffers: TheBuffers) -> None:
    with project.lock:
        if (now := buffers.read(earlier.file)).revision != earlier.revision:
            raise UrsidError("The file has changed since.", "Undo it in the code editor.", earlier.file)
        buffers.apply(edits_between(earlier.file, now.text, earlier.text), now)


def _apply(buffers: Buffers, before: Buffer, edits: list[Edit]) -> Earlier:
    buffers.apply(edits, before)
    return Earlier(file=before.file, text=before.text, revision=buffers.read(before.file).revision)


def _refuse_a_circle(project: OpenProject, home: OpenPipeline, name: str, theirs: OpenPipeline, upstream: str) -> None:
    graph = ProjectGraph([each.run.pipeline for each in project.pipelines])
    own, other = AssetId(graph.id_of(home.run.pipeline), name), AssetId(graph.id_of(theirs.run.pipeline), upstream)
    if own == other:
        raise UrsidError("An asset cannot depend on itself.")
    if other in graph.upstream and own in reach(graph.upstream, [other]):
        cause = f"`{upstream}` comes after `{name}` already, so this would close a circle."
        raise UrsidError(cause, "Remove a dependency between the two first.")
