"""A file of a pipeline, with what lies around it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from ursid.asset_in_run import AssetInRun
from ursid.editing.regions import suffix_of
from ursid.platforms import DUCKDB, Platform
from ursid.project.asset import Asset, Origin
from ursid.project.headers import CODE_SUFFIXES
from ursid.project.layout import is_source, is_within
from ursid.ranges import Range
from ursid.sqltext import Token
from ursid.typecheck.schemas import Schema
from ursid_editor.answers import Location
from ursid_editor.language.reading.parts import Parts, parts_of
from ursid_editor.language.reading.templates import Binding
from ursid_editor.project.open_project import OpenPipeline, OpenProject


class Library:
    """The project's documents and assets, for the length of one question."""

    def __init__(self, project: OpenProject) -> None:
        self.project = project
        self._documents: dict[str, Document] = {}
        self._tables: dict[tuple[int, str], Table] = {}
        self._names: dict[int, dict[str, Asset]] = {}

    @cached_property
    def pipelines(self) -> list[OpenPipeline]:
        return self.project.pipelines

    def asked_about(self, file: str) -> "Document | None":
        """None for a file that means nothing to a pipeline, as the config file with its secrets does not."""
        if not (is_source(file) and (pipeline := self.project.pipeline_of(file))):
            return None
        document = self.document(pipeline, file, self.project.asset_in(file))
        is_yaml = suffix_of(file) in (".yml", ".yaml")
        is_asset = document.asset or (is_within(file, document.folder + "assets") and ".asset." in file)
        return (
            document if suffix_of(file) in CODE_SUFFIXES or (is_yaml and (is_asset or document.is_settings)) else None
        )

    def document(self, pipeline: OpenPipeline, file: str, asset: Asset | None = None) -> "Document":
        if file not in self._documents:
            self._documents[file] = Document(self, pipeline, file, self.project.text(file), asset)
        return self._documents[file]

    def documents(self, pipeline: OpenPipeline) -> Iterator["Document"]:
        """Also those that cannot be read just now."""
        model = pipeline.run.pipeline
        files: dict[str, Asset | None] = dict.fromkeys([model.file, *model.macros])
        files |= {file: asset for asset in model.assets for file in (asset.origin.file, asset.origin.code_file)}
        yield from (self.document(pipeline, file, asset) for file, asset in files.items())
        broken = {each.file for each in pipeline.loaded.problems} - files.keys()
        yield from filter(None, map(self.asked_about, sorted(broken)))

    def table(self, pipeline: OpenPipeline, asset: Asset) -> "Table":
        return self._tables.setdefault((id(pipeline), asset.name), Table(self, pipeline, asset))

    def named(self, name: str, near: OpenPipeline) -> "Table | None":
        """In any letter case, and with or without its database. That pipeline's own assets come first."""
        name = name.lower()
        for pipeline in (near, *self.pipelines):
            if id(pipeline) not in self._names:
                assets = pipeline.run.pipeline.assets
                short = {each.name.partition(".")[2].lower(): each for each in assets if each.name.count(".") == 2}
                self._names[id(pipeline)] = short | {each.name.lower(): each for each in assets}
            names = self._names[id(pipeline)]
            if asset := names.get(name) or (name.count(".") == 2 and names.get(name.partition(".")[2])):
                return self.table(pipeline, asset)
        return None

    def with_uri(self, uri: str) -> "Table | None":
        found = ((each, asset) for each in self.pipelines for asset in each.run.pipeline.assets if asset.uri == uri)
        return next((self.table(*each) for each in found), None)


class Table:
    """An asset. A library has one of these for each, so they compare by identity."""

    def __init__(self, library: Library, pipeline: OpenPipeline, asset: Asset) -> None:
        self.library, self.pipeline, self.asset = library, pipeline, asset

    @cached_property
    def schema(self) -> Schema:
        is_readable = self.asset.name in self.pipeline.run.pipeline.by_name
        return self.pipeline.types.schema_of(self.asset.name) if is_readable else Schema()

    @property
    def header(self) -> "Document":
        return self.library.document(self.pipeline, self.asset.origin.file, self.asset)

    @property
    def code(self) -> "Document":
        return self.library.document(self.pipeline, self.asset.origin.code_file, self.asset)


class Document:
    def __init__(self, library: Library, pipeline: OpenPipeline, file: str, text: str, asset: Asset | None) -> None:
        self.library, self.pipeline, self.file, self.text, self.asset = library, pipeline, file, text, asset
        self.model = pipeline.run.pipeline
        # Where `columns.reach` remembers its answers.
        self.reaches: dict[object, object] = {}

    def holding(self, text: str) -> Self:
        return type(self)(self.library, self.pipeline, self.file, text, self.asset)

    @property
    def folder(self) -> str:
        """The pipeline's, with a slash unless it is the root."""
        return "".join(self.model.file.rpartition("/")[:2])

    @property
    def is_settings(self) -> bool:
        return self.file == self.model.file

    @property
    def settings(self) -> "Document":
        return self.library.document(self.pipeline, self.model.file)

    @cached_property
    def platform(self) -> Platform:
        """For a macro, or a header that has never been readable, that of the pipeline's other assets is a guess."""
        own = self.asset and self.model.platform_of(self.asset)
        return own or next((each.platform for each in self.model.assets if each.platform), DUCKDB)

    @cached_property
    def parts(self) -> Parts:
        return parts_of(self.file, self.text, self.platform.syntax)

    @cached_property
    def own_table(self) -> Table | None:
        return self.library.table(self.pipeline, self.asset) if self.asset else None

    def named(self, name: str) -> Table | None:
        return self.library.named(name, self.pipeline)

    @cached_property
    def macros(self) -> dict[str, tuple["Document", Binding]]:
        """What the pipeline's macro files define for every template. The last definition wins."""
        files = (self.library.document(self.pipeline, file) for file in self.model.macros)
        return {each.name: (file, each) for file in files for each in file.parts.bindings if each.until is None}

    def bindings_at(self, offset: int) -> dict[str, tuple["Document", Binding]]:
        own = (each for each in self.parts.bindings if each.start <= offset < (each.until or offset + 1))
        return self.macros | {each.name: (self, each) for each in own}

    @cached_property
    def template_values(self) -> dict[str, Any]:
        """What a run with no flags would give its templates."""
        origin = Origin(file=self.file, lines={}, code_file=self.file)
        asset, run = self.asset or Asset(origin=origin, name="this", type="empty"), self.pipeline.run
        return AssetInRun(run, asset, run.request.window).values(run.request.window)

    def is_printed(self, name: Token) -> bool:
        """Whether a template makes it, or part of it, so that we only have a stand-in."""
        return "{" in self.text[name.start : name.end] and "{" not in name.text

    def location(self, start: int, end: int) -> Location:
        return Location(self.file, Range.between(self.text, start, end))
