"""The keys of a header or of pipeline.yml."""

from ursid.editing.regions import suffix_of
from ursid.key_roles import Deciding, Harmless, Keys, harmless
from ursid.platforms import BY_CONNECTION_TYPE, BY_PREFIX
from ursid.project import keys
from ursid.project.asset import Kind, Strategy, kind_of
from ursid.project.documents import KeyPath, key_of
from ursid.project.keys_in_use import keys_for
from ursid.ranges import Range
from ursid_editor.answers import Completion
from ursid_editor.language import help_texts
from ursid_editor.language.columns import columns_of
from ursid_editor.language.completing.templates import variables
from ursid_editor.language.documents import Document
from ursid_editor.language.header_roles import ROW_KEYS, table_meant

_SCHEMA = harmless("type default description enum items minimum maximum")
_TESTS: Keys = {
    **harmless("name description inputs inputs.asset inputs.rows fixtures variables execution_time", "unit_tests"),
    **harmless("expected expected.rows expected.count expected.match expected.order expected.ctes", "unit_tests"),
}


def keys_below(document: Document, path: KeyPath, typed: Range) -> list[Completion]:
    key = key_of(path)
    if key in ROW_KEYS:
        table = table_meant(document, path)
        return [Completion(each.name, "column", typed) for each in (columns_of(table) if table else ())]
    if key == "unit_tests.variables" or (document.is_settings and path[:1] == ("variants",) and len(path) == 2):
        return variables(document, typed)
    prefix = f"{key}." if key else ""
    usable = (name for name, role in _table(document, path).items() if isinstance(role, Harmless | Deciding))
    names = (name.removeprefix(prefix) for name in usable if name.startswith(prefix))
    helps = {name: help_texts.of_key(prefix + name, document.is_settings) for name in names if "." not in name}
    return [Completion(name, "key", typed, documentation=words) for name, words in helps.items()]


def _table(document: Document, path: KeyPath) -> Keys:
    if not document.is_settings:
        return _of_asset(document) | _TESTS
    sections = {
        "default": keys.ASSET,
        "fixtures": harmless("name asset rows"),
        "notifications": keys.NOTIFICATIONS,
        "default_connections": harmless(" ".join([*BY_CONNECTION_TYPE, "aws"])),
        **({key_of(path[:2]): _SCHEMA} if path[:1] == ("variables",) and len(path) > 1 else {}),
    }
    return keys.PIPELINE | {f"{top}.{name}": role for top, table in sections.items() for name, role in table.items()}


def _of_asset(document: Document) -> Keys:
    """By the type that is in the text now, since the header may not be readable."""
    is_python = suffix_of(document.file) == ".py"
    written = document.parts.value_at("type").lower() or (document.asset.type if document.asset else "")
    kind = kind_of(written) if written else Kind.PYTHON if is_python else Kind.SQL
    platform = BY_PREFIX.get(written.partition(".")[0])
    is_staged = kind in (Kind.SEED, Kind.INGESTR, Kind.PYTHON)
    name = platform.name if platform else ""
    return keys_for(kind, Strategy.CREATE_REPLACE, name, is_staged=is_staged, is_enforced=False)
