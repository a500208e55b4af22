"""A file, taken apart into its YAML, its templates and its SQL."""

from functools import cached_property, lru_cache

from ursid.editing.regions import Region, region_in, suffix_of, without_header
from ursid.project.documents import key_of
from ursid.sqltext import Syntax
from ursid.templating.tags import Tag, tags_in, without_tags
from ursid_editor.language.reading.python_queries import queries_in
from ursid_editor.language.reading.sql_outline import SqlOutline
from ursid_editor.language.reading.templates import Binding, bindings_in
from ursid_editor.language.reading.yaml_outline import Scalar, scalars_in

QUERY_KEYS = {"custom_checks.query", "parameters.query"}
QUERY_KEYS |= {f"hooks.{when}{key}" for when in ("pre", "post") for key in ("", ".query")}


class Parts:
    """Every position is an offset in the whole text."""

    def __init__(self, file: str, text: str, syntax: Syntax) -> None:
        self._file, self._text, self._syntax, self._suffix = file, text, syntax, suffix_of(file)

    @cached_property
    def header(self) -> Region | None:
        return region_in(self._file, self._text)

    @cached_property
    def scalars(self) -> list[Scalar]:
        return scalars_in(self.header) if self.header else []

    @cached_property
    def is_python(self) -> bool:
        return self._suffix == ".py" and not (self.header and self.header.opener.startswith("/*"))

    @cached_property
    def _body(self) -> str:
        """Its own SQL, with the header blanked."""
        is_sql = not self.is_python and self._suffix in (".sql", ".py")
        return without_header(self._file, self._text) if is_sql else ""

    @cached_property
    def tags(self) -> list[Tag]:
        values = (each for each in self.scalars if "{" in each.text)
        return [*(tag for each in values for tag in tags_in(each.text, each.start)), *tags_in(self._body)]

    @cached_property
    def bindings(self) -> list[Binding]:
        return list(bindings_in(self._text, self.tags))

    @cached_property
    def body(self) -> SqlOutline:
        return self._outline(0, without_tags(self._body))

    @cached_property
    def outlines(self) -> list[SqlOutline]:
        """The body, the queries in the header, and those in Python."""
        queries = (each for each in self.scalars if key_of(each.path).removeprefix("default.") in QUERY_KEYS)
        texts = [(each.start, without_tags(each.text)) for each in queries if each.role != "key"]
        texts += queries_in(self._text) if self.is_python else ()
        return [self.body, *(self._outline(*each) for each in texts)]

    def _outline(self, start: int, sql: str) -> SqlOutline:
        return SqlOutline(list(self._syntax.tokens(" " * start + sql)))

    def value_at(self, *path: str | int) -> str:
        return next((each.text for each in self.scalars if each.path == path and each.role == "value"), "")


parts_of = lru_cache(maxsize=1024)(Parts)
