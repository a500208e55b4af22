"""Running a template, with the pipeline's macros in scope and errors placed in the user's file."""

import re
import traceback
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from jinja2 import TemplateSyntaxError, UndefinedError, nodes

from ursid.errors import UrsidError, did_you_mean
from ursid.templating.compiling import Compiled, compiled, sandbox
from ursid.templating.macro_files import MacroFiles, macro_files
from ursid.templating.sandbox import metered
from ursid.templating.sizes import limit_size
from ursid.templating.source_map import SourceMap
from ursid.templating.tracing import traced

_OWN_TEXT = "<template>"
_BRANCHING = (nodes.If, nodes.CondExpr, nodes.For, nodes.Or, nodes.And, nodes.Getitem)


class Engine:
    def __init__(self, values: Mapping[str, Any], macros: Mapping[str, str]) -> None:
        self._values, self._macros = values, macros

    def render(self, text: str, file: str, line: int) -> str:
        try:
            with metered():
                template = compiled(text, _OWN_TEXT)
                pieces, size = [], 0
                for piece in template.generate(self._namespace(template)):
                    limit_size(size := size + len(piece))
                    pieces.append(piece)
                return "".join(pieces)
        except Exception as error:
            raise self._placed(error, file, line) from None

    def source_map(self, text: str) -> SourceMap:
        """For a text that is known to render."""
        with metered():
            template = compiled(text, _OWN_TEXT)
            return SourceMap(text, list(traced(template, text, self._namespace(template))))

    def names_used(self, text: str) -> set[str]:
        return {name for tree in self._files.trees_behind(text) for name in tree.names}

    def alternatives(self, text: str) -> str:
        found = [each for tree in self._files.trees_behind(text) for each in tree.node.find_all(nodes.Node)]
        if not any(isinstance(each, _BRANCHING) for each in found):
            return ""
        words = [each.data for each in found if isinstance(each, nodes.TemplateData)]
        return "\n;".join(words + [str(each.value) for each in found if isinstance(each, nodes.Const)])

    @property
    def _files(self) -> MacroFiles:
        return macro_files(tuple(self._macros.items()))

    def _namespace(self, template: Compiled) -> dict[str, Any]:
        # A template can change a list that it is given, so each gets its own copy of the variables.
        namespace = {**sandbox().globals, **self._values}
        files = self._files.to_run_before(template) if self._macros else ()
        if files or "var" in template.outline.names:
            namespace["var"] = deepcopy(namespace["var"])
        for file in files:
            # All files share one namespace, so a macro can call one from any other.
            module = file.make_module(namespace, shared=True)
            namespace |= {name: macro for name, macro in vars(module).items() if not name.startswith("_")}
        return namespace

    def _placed(self, error: Exception, file: str, line: int) -> UrsidError:
        # Jinja puts the templates' own lines into the traceback.
        places = [(frame.filename, frame.lineno or 1) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, TemplateSyntaxError):
            places.append((error.filename or _OWN_TEXT, error.lineno))
        ours = [place for place in places if place[0] == _OWN_TEXT or place[0] in self._macros]
        name, number = ours[-1] if ours else (_OWN_TEXT, 1)
        cause, remedy = self._explain(error)
        if name == _OWN_TEXT:
            return UrsidError(f"The template does not render: {cause}.", remedy, file, line + number - 1)
        return UrsidError(f"The macro does not render: {cause}.", remedy, name, number)

    def _explain(self, error: Exception) -> tuple[str, str]:
        cause = str(getattr(error, "message", None) or error).rstrip(".")
        if isinstance(error, RecursionError):
            return "it calls itself without end", "Give the recursion a way out."
        if isinstance(error, UndefinedError):
            name = re.findall(r"'([^']*)'", f"'' {cause}")[-1]
            if cause.startswith("'dict object'"):
                return f"`{name}` is undefined", did_you_mean(name, self._values["var"], "Declare it in pipeline.yml.")
            if name in self._values["var"]:
                return cause, f"Did you mean `var.{name}`?"
            own = [*self._values, *sorted(self._files.names or ())]
            return cause, did_you_mean(name, dir(self._values.get("bruin")) if "attribute" in cause else own)
        return cause, ""
