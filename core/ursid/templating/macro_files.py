"""Which of a pipeline's macro files, and which of their statements, a template needs."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from ursid.templating.compiling import Compiled, compiled, sandbox


class Tree(NamedTuple):
    node: nodes.Node
    names: frozenset[str]


def _tree(node: nodes.Node) -> Tree:
    return Tree(node, frozenset(name.name for name in node.find_all(nodes.Name)))


@lru_cache(maxsize=1024)
def _parsed(source: str) -> Tree:
    try:
        return _tree(sandbox().parse(source))
    except TemplateSyntaxError:
        # Rendering it says what is wrong.
        return _tree(nodes.Template([]))


def _defined_by(statement: nodes.Node) -> set[str]:
    if isinstance(statement, nodes.Macro):
        return {statement.name}
    assigned = {name.name for name in statement.find_all(nodes.Name) if name.ctx == "store"}
    return assigned | {macro.name for macro in statement.find_all(nodes.Macro)}


class _Definitions:
    """Pieces of code by their position, each with the names that it defines and those that it uses."""

    def __init__(self, defined: Iterable[Iterable[str]], used: list[frozenset[str]]) -> None:
        self._used, self._by_name = used, defaultdict[str, list[int]](list)
        for position, names in enumerate(defined):
            for name in names:
                self._by_name[name].append(position)

    def behind(self, names: Iterable[str]) -> list[int]:
        """Those that define the names, and in turn the names that they use, in order."""
        found, pending = set[int](), list(names)
        while pending:
            for position in self._by_name.get(pending.pop(), ()):
                if position not in found:
                    found.add(position)
                    pending += self._used[position]
        return sorted(found)


class MacroFiles:
    def __init__(self, sources: tuple[tuple[str, str], ...]) -> None:
        """The name and the text of each."""
        self._sources = sources

    def to_run_before(self, template: Compiled) -> list[Compiled]:
        """Raises if any file does not compile. One that only defines macros which are not used need not run."""
        if error := self._syntax_error:
            raise error.with_traceback(None)
        files, definitions = self._files
        return [files[position] for position in definitions.behind({"", *template.outline.names})]

    def trees_behind(self, text: str) -> list[Tree]:
        """The text, and each statement of the files that defines a name which it needs."""
        own, (statements, definitions) = _parsed(text), self._statements
        return [own, *(statements[position] for position in definitions.behind(own.names))]

    @cached_property
    def _syntax_error(self) -> TemplateSyntaxError | None:
        """Kept, since every template of the pipeline runs into it."""
        try:
            _ = self._files
        except TemplateSyntaxError as error:
            return error
        return None

    @cached_property
    def names(self) -> frozenset[str] | None:
        """The macros. None if a file does more than to define some, or does not compile."""
        defined = [None] if self._syntax_error else [each.outline.macros for each in self._files[0]]
        return None if None in defined else frozenset(name for each in defined for name in each or ())

    @cached_property
    def _files(self) -> tuple[list[Compiled], _Definitions]:
        """Those that must always run stand under the empty name."""
        files = [compiled(source, name) for name, source in self._sources]
        defined = ([""] if each.outline.macros is None else each.outline.macros for each in files)
        return files, _Definitions(defined, [each.outline.names for each in files])

    @cached_property
    def _statements(self) -> tuple[list[Tree], _Definitions]:
        trees = [_tree(each) for _, source in self._sources for each in _parsed(source).node.iter_child_nodes()]
        return trees, _Definitions((_defined_by(each.node) for each in trees), [each.names for each in trees])


macro_files = lru_cache(maxsize=64)(MacroFiles)
