"""ZetaSQL, Google's own analyzer. It refuses names and types that the emulator lets through."""

import ctypes
import re
import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import wasmtime
from filelock import FileLock
from platformdirs import user_cache_path
from zetasql.core.exceptions import ServerError
from zetasql.core.wasm_client import WasmClient
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2

_COMPILED = user_cache_path("ursid-tests") / f"zetasql-{version('zetasql')}-wasmtime-{version('wasmtime')}.bin"
_KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "FLOAT64": "DOUBLE", "BOOLEAN": "BOOL"}
_INTEGERS = ("int", "smallint", "integer", "bigint", "tinyint", "byteint")
_NOT_IN_BIGQUERY = ("IMPLICIT_COERCION_STRING_LITERAL_TO_BYTES", "GROUP_BY_ARRAY", "ARRAY_EQUALITY", "ARRAY_ORDERING")
_lock = threading.Lock()
_STAGING_TABLE = re.compile(rb"(?<=_ursid_stage_)[0-9a-f]{32}")


class Invalid(Exception):
    pass


class _Client(WasmClient):
    """The package's own copies memory a byte at a time."""

    def write_bytes(self, ptr, data):
        ctypes.memmove(self._address(ptr), data, len(data))

    def read_bytes(self, ptr, size):
        return ctypes.string_at(self._address(ptr), size)

    def _address(self, ptr):
        return ctypes.addressof(self.memory.data_ptr().contents) + ptr


def _compiled_once(engine, path):
    """Compiling takes half a minute, and loading the result a moment."""
    _COMPILED.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{_COMPILED}.lock"):
        if not _COMPILED.exists():
            module = wasmtime.Module(engine, Path(path).read_bytes())
            (draft := _COMPILED.with_suffix(".draft")).write_bytes(module.serialize())
            draft.replace(_COMPILED)
    return wasmtime.Module.deserialize_file(engine, str(_COMPILED))


@cache
def load():
    with mock.patch.object(wasmtime.Module, "from_file", _compiled_once):
        return _Client(get_wasm_path())


def _call(method, request, response):
    with _lock:
        try:
            return load().call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)
        except ServerError as error:
            raise Invalid(error.message) from None


@cache
def _language():
    request = service.LanguageOptionsRequest(maximum_features=True)
    language = _call("GetLanguageOptions", request, type(service.ParseRequest().options))
    lacking = [value for name, value in options_pb2.LanguageFeature.items() if name.endswith(_NOT_IN_BIGQUERY)]
    features = [each for each in language.enabled_language_features if each not in lacking]
    altering = [value for name, value in options_pb2.LanguageFeature.items() if name.startswith("FEATURE_ALTER_")]
    language.enabled_language_features[:] = sorted({*features, *altering})
    language.product_mode = options_pb2.PRODUCT_EXTERNAL
    language.ClearField("supported_statement_kinds")
    language.reserved_keywords[:] = ["QUALIFY"]
    return language


def parse(script):
    _call(
        "Parse",
        service.ParseRequest(sql_statement=script, options=_language(), allow_script=True),
        service.ParseResponse,
    )


def type_of(field):
    """For a field of a table's schema, as the API gives it."""
    if field["type"] in ("RECORD", "STRUCT"):
        kind = type_pb2.TypeProto(type_kind=type_pb2.TYPE_STRUCT)
        for each in field["fields"]:
            kind.struct_type.field.add(field_name=each["name"], field_type=type_of(each))
    else:
        kind = type_pb2.TypeProto(type_kind=f"TYPE_{_KINDS.get(field['type'], field['type'])}")
    if field.get("mode") == "REPEATED":
        return type_pb2.TypeProto(type_kind=type_pb2.TYPE_ARRAY, array_type={"element_type": kind})
    return kind


def analyze(statement, tables, variables):
    """`tables` has the columns of each name, as a tuple of its parts. Returns the columns that it selects or makes."""
    request = service.AnalyzeRequest(sql_statement=statement)
    request.options.language_options.CopyFrom(_language())
    request.options.default_timezone = "UTC"
    root = request.simple_catalog
    root.name = "root"
    root.builtin_function_options.language_options.CopyFrom(_language())
    for (*path, name), columns in tables.items():
        catalog = root
        for part in path:
            catalog = next((each for each in catalog.catalog if each.name == part), None) or catalog.catalog.add(
                name=part
            )
        table = catalog.table.add(name=name)
        for column, kind in columns.items():
            table.column.add(name=column, type=kind, is_pseudo_column=column.startswith("_PARTITION"))
    for alias in _INTEGERS:
        root.named_type.add(name=alias, type=type_of({"type": "INT64"}))
    for name, kind in variables.items():
        root.constant.add(name_path=[name], type=kind).value.SetInParent()
    # Most statements come again in other tests, but for the name of a staging table.
    text, names = request.SerializeToString(), {}
    return _analyzed(_STAGING_TABLE.sub(lambda found: names.setdefault(found[0], b"%032d" % len(names)), text))


@cache
def _analyzed(request):
    response = _call("Analyze", service.AnalyzeRequest.FromString(request), service.AnalyzeResponse)
    return dict(_columns(response.resolved_statement))


def _columns(node):
    for field, value in node.ListFields():
        if field.name == "output_column_list":
            yield from ((each.name, each.column.type) for each in value)
        elif field.name == "column_definition_list":
            yield from ((each.name, each.type) for each in value)
        elif field.name == "parent" or field.name.endswith("_node"):
            yield from _columns(value)
