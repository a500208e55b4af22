"""A Jinja sandbox that also stops a template from running or growing without end."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, Undefined, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from ursid.templating.dates import DATE_FILTERS

MAX_OUTPUT = 50_000_000
MAX_STEPS = 2_000_000
# What a macro writes is counted again by each macro around it.
_MAX_WRITTEN = 4 * MAX_OUTPUT
_STEPS_PER_CALL = 2
_MAX_NUMBER_BITS = 100_000


@dataclass
class _Meter:
    steps: int = 0
    written: int = 0


_meter: ContextVar[_Meter] = ContextVar("meter")


@contextmanager
def metered() -> Iterator[None]:
    token = _meter.set(_Meter())
    try:
        yield
    finally:
        _meter.reset(token)


def limit_size(size: int, limit: int = MAX_OUTPUT) -> None:
    if size > limit:
        raise TemplateError("it grows past the limit of 50 MB")


def _spend(meter: _Meter, steps: int) -> None:
    meter.steps += steps
    if meter.steps > MAX_STEPS:
        raise TemplateError(f"it seems to loop without end (the limit is {MAX_STEPS:,} steps)")


# `pass_context` keeps Jinja from evaluating these filters while it compiles.
@pass_context
def _counted(_: Context, items: Iterable[Any]) -> Iterator[Any]:
    meter = _meter.get()
    for item in items:
        _spend(meter, 1)
        yield item


@pass_context
def _written(_: Context, value: object) -> str:
    meter, text = _meter.get(), str(value)
    meter.written += len(text)
    limit_size(meter.written, _MAX_WRITTEN)
    return text


@pass_context
def _bounded(_: Context, value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        limit_size(len(value))
    return value


class _Metering(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _through("_counted", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("_written", child) for child in node.nodes]
        elif isinstance(node, nodes.Assign):
            node.node = _through("_bounded", node.node)
        elif isinstance(node, nodes.Concat | nodes.Add):
            return _through("_bounded", node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def __init__(self) -> None:
        super().__init__(
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        )
        self.filters.update(DATE_FILTERS, _counted=_counted, _written=_written, _bounded=_bounded)

    def compile_metered(self, source: str, name: str) -> Template:
        tree = _Metering().visit(self.parse(source, filename=name)).set_environment(self)
        return Template.from_code(self, self.compile(tree, filename=name), self.make_globals(None))

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A variable called `items`, `keys` or `values` wins over the dict method of that name.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        _spend(_meter.get(), _STEPS_PER_CALL)
        return super().call(context, obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            limit_size(bits, _MAX_NUMBER_BITS)
        for items, times in ((left, right), (right, left)):
            if isinstance(items, Sized) and not isinstance(items, Undefined) and isinstance(times, int):
                limit_size(len(items) * times)
        return super().call_binop(context, operator, left, right)
