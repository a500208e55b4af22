"""A pipeline's variables: their defaults, then the variant's values, then `--var`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ursid.errors import Problem, ProjectError, UrsidError, did_you_mean, errors_in, listing
from ursid.options import option
from ursid.project.documents import Document


def resolve_variables(
    document: Document, variant: str, overrides: Sequence[str]
) -> tuple[dict[str, Any], list[Problem]]:
    """The value of each variable, and any warnings."""
    schemas = _section(document, "variables")
    problems = list(_declaration_problems(document, schemas))
    if errors_in(problems):
        raise ProjectError(problems)
    values = {name: schema["default"] for name, schema in schemas.items()}
    for name, value in _variant_values(document, variant).items():
        if fault := fault_in(name, value, schemas):
            problems.append(document.problem(("variants", variant, name), *fault))
        values[name] = value
    given = dict(pair for override in overrides for pair in _parse_override(override, schemas))
    for name, value in given.items():
        if fault := fault_in(name, value, schemas):
            problems.append(document.problem(("variables", name), f"{option('variables')}: {fault[0]}", fault[1]))
    if errors_in(problems):
        raise ProjectError(problems)
    return values | given, problems


def variants_of(document: Document) -> list[str]:
    return list(_section(document, "variants"))


def declared_overrides(document: Document, overrides: Sequence[str]) -> list[str]:
    """The part of `--var` that is about this pipeline's variables."""
    schemas, kept = _section(document, "variables"), []
    for override in overrides:
        given = dict(_parse_override(override, schemas))
        if own := {name: value for name, value in given.items() if name in schemas}:
            kept.append(override if own == given else json.dumps(own))
    return kept


def refuse_undeclared(documents: Sequence[Document], overrides: Sequence[str]) -> None:
    """A variable that none of the pipelines has is a mistake."""
    declared: dict[str, Any] = {name: {} for document in documents for name in _section(document, "variables")}
    for name, value in (pair for override in overrides for pair in _parse_override(override, {})):
        if fault := fault_in(name, value, declared):
            raise UrsidError(f"{option('variables')}: {fault[0]}", fault[1])


def _section(document: Document, *path: str) -> dict[str, Any]:
    section = document.data
    for key in path:
        found = section.get(key) or {}
        if not isinstance(found, dict):
            raise ProjectError([document.problem(path, f"`{key}` must be a map of `name: value` lines.")])
        section = {str(name): value for name, value in found.items()}
    return section


def _declaration_problems(document: Document, schemas: dict[str, Any]) -> Iterator[Problem]:
    for name, schema in schemas.items():
        path = ("variables", name)
        if not isinstance(schema, dict) or "default" not in schema:
            remedy = f"Write it as `{name}: {{type: string, default: VALUE}}`."
            yield document.problem(path, f"The variable `{name}` has no `default`.", remedy)
        elif flaw := _schema_flaw(schema):
            cause = f"The schema of `{name}` is not valid JSON Schema, so its values are not checked: {flaw}."
            yield document.problem(path, cause, "Types: string, integer, number, boolean, array, object.", warning=True)
        elif schema["default"] is not None and (fault := fault_in(name, schema["default"], schemas)):
            yield document.problem((*path, "default"), fault[0], "Change the default or the schema.", warning=True)


def _variant_values(document: Document, variant: str) -> dict[str, Any]:
    variants = variants_of(document)
    if variant in variants:
        return _section(document, "variants", variant)
    if not (variant or variants):
        return {}
    cause = f"There is no variant `{variant}`." if variant else "This pipeline has variants."
    remedy = f"Choose one with --variant: {listing(variants)}." if variants else "Leave out --variant."
    raise ProjectError([document.problem(("variants",), cause, remedy)])


def _parse_override(override: str, schemas: dict[str, Any]) -> list[tuple[str, Any]]:
    if override.lstrip().startswith("{"):
        try:
            return list(json.loads(override).items())
        except json.JSONDecodeError as error:
            raise UrsidError(f"--var {override}: this is not valid JSON: {error}.") from None
    name, equals, text = override.partition("=")
    if not equals:
        raise UrsidError(f"--var {override}: there is no value.", """Write NAME=VALUE or '{"NAME": VALUE}'.""")
    schema = schemas.get(name := name.strip(), {})
    declared = schema.get("type", "string" if isinstance(schema.get("default"), str) else None)
    with suppress(ValueError):
        value = json.loads(text)
        if declared != "string" or isinstance(value, str):
            return [(name, value)]
    return [(name, text)]


def _schema_flaw(schema: dict[str, Any]) -> str:
    from jsonschema import Draft7Validator, SchemaError

    try:
        Draft7Validator.check_schema(schema)
    except SchemaError as error:
        return error.message
    return ""


def fault_in(name: str, value: Any, schemas: dict[str, Any]) -> tuple[str, str] | None:
    """The cause and the remedy, if the value cannot be given to that variable."""
    from jsonschema import Draft7Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if name not in schemas:
        return f"There is no variable `{name}`.", did_you_mean(name, schemas, f"Declared: {listing(schemas)}.")
    if _schema_flaw(schemas[name]):
        return None
    try:
        # An empty registry keeps `$ref` from fetching anything.
        error = next(Draft7Validator(schemas[name], registry=Registry()).iter_errors(value), None)
    except Unresolvable as unknown:
        return f"The schema of `{name}` refers to `{unknown.ref}`.", "Write the schema out in place."
    return error and (f"The value of `{name}` does not fit its schema: {error.message}.", "Give a value that does.")
