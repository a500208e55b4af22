"""Imports that an asset's environment will not have."""

import ast
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from ursid.analysis.brought_packages import is_well_known, may_bring
from ursid.analysis.python_places import conditional_nodes, range_of
from ursid.editing.distributions import known_distribution
from ursid.editing.packages import add_package, how_to_add
from ursid.errors import Problem
from ursid.project.asset import Asset
from ursid.project.documents import text_of
from ursid.project.layout import relative
from ursid.project.python_code import Module, PythonCode
from ursid.project.requirements import Requirements, package_name

# For a module, parts of the names of packages that give it besides its usual one.
_ALSO_IN = {"cv2": "opencv", "psycopg2": "bruin_sdk"}
# Any package of Google's may give `google`, except that each of its clouds' clients is a package to itself.
_GOOGLE = "google bigquery gbq gcp gcsfs gspread bigframes firebase protobuf bruin_sdk"
_GOOGLE_CLIENTS = "aiplatform gbq gcp gcsfs bigframes firebase dbt_bigquery bruin_sdk ingestr [gs]"
_GOOGLE_SHARED = ("google.api_core", "google.auth", "google.oauth2", "google.protobuf")
_SDKS = {"bruin": ["bruin_sdk"], "renart": ["renart", "pyarrow"]}
# The asset's Python may be older or newer than this one.
_BUILT_IN = {*sys.stdlib_module_names, "__main__", "annotationlib", "cgi", "compression", "distutils", "imp"}


def missing_packages(asset: Asset, code: PythonCode) -> Iterator[Problem]:
    requirements = code.requirements
    imported = {(each.file, each.package) for each in code.imports if each.package not in _BUILT_IN}
    if not imported or requirements.local_packages:
        return
    # An extra is mostly named for what it brings, as in `dlt[duckdb]`, and a URL for what it holds.
    given = [*requirements.packages, *(re.sub("[-.]", "_", each.lower()) for each in requirements.entries)]
    added = [package for sdk, brought in _SDKS.items() if code.imports_any(sdk) for package in brought]
    given += [*added, "pyarrow"] if asset.is_staged else added
    # A lock file names all that is brought along.
    bringers = added if requirements.lock_file else [*added, *requirements.packages, *_with_extras(requirements)]
    moves_the_path = any(map(_moves_the_path, code.modules.values()))

    def is_there(dotted: str) -> bool:
        top = dotted.partition(".")[0].lower()
        # Each of Google's clients is a package to itself, unlike what they share.
        is_client = top == "google" and not dotted.startswith(_GOOGLE_SHARED)
        if _is_provided(dotted, given) or (may_bring(bringers, top) and not is_client):
            return True
        return moves_the_path and not is_well_known(dotted)

    reported = set()
    for module in code.modules.values():
        for dotted, node in _needed(module, module.path == requirements.root / asset.origin.code_file):
            top = dotted.partition(".")[0]
            package = known_distribution(dotted) or top
            if (module.path, top) in imported and package not in reported and not is_there(dotted):
                reported.add(package)
                shown = ".".join(dotted.split(".")[:3]) if dotted.startswith("google.cloud.") else top
                yield Problem(
                    f"`{shown}` is imported, but the requirements do not list it.",
                    how_to_add(requirements, asset, dotted),
                    file := relative(module.path, requirements.root),
                    node.lineno,
                    "warning",
                    range_of(text_of(requirements.root, file), node),
                    add_package(requirements, asset, dotted),
                )


def _with_extras(requirements: Requirements) -> list[str]:
    """An extra can bring anything, so these count as packages of their own."""
    return [each for each in requirements.entries if "[" in each]


def _moves_the_path(module: Module) -> bool:
    """Its imports may then find the project's own modules in any folder."""
    paths = (node.value for node in module.nodes if type(node) is ast.Attribute and node.attr == "path")
    return any(getattr(each, "id", "") == "sys" for each in paths)


def _is_provided(dotted: str, given: list[str]) -> bool:
    top, known = dotted.partition(".")[0].lower(), package_name(known_distribution(dotted) or "")
    if top != "google":
        # Packages wrap a module's name in many ways: PyYAML, python-dotenv, psycopg2-binary.
        hints = [top, known or top, *_ALSO_IN.get(top, "").split()]
    elif known.startswith("google_cloud_") and known != "google_cloud_core":
        hints = [known.removeprefix("google_cloud_"), *_GOOGLE_CLIENTS.split()]
    else:
        hints = [known or top, *_GOOGLE.split()]
    return any(hint.replace("_", "") in name.replace("_", "") for hint in hints for name in given)


@lru_cache(maxsize=1024)
def _needed(module: Module, is_own: bool) -> list[tuple[str, ast.stmt | ast.alias]]:
    """Each name that it imports, with its place, less those that it expects to be missing or may never import."""
    tried = (
        part for node in module.nodes if type(node) is ast.Try for part in (*node.body, *node.handlers, *node.orelse)
    )
    branches = (node for node in module.nodes if type(node) is ast.If and not (is_own and _is_main_guard(node)))
    # Assets with other requirements may share the module, and call other functions of it.
    functions = (
        node for node in module.nodes if not is_own and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    guarded = conditional_nodes(module) | {
        inner for part in (*tried, *branches, *functions) for inner in ast.walk(part)
    }
    found: list[tuple[str, ast.stmt | ast.alias]] = []
    for node in (each for each in module.nodes if type(each) in (ast.Import, ast.ImportFrom) and each not in guarded):
        if isinstance(node, ast.Import):
            found += [(each.name, each if len(node.names) > 1 else node) for each in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found += [(f"{node.module}.{each.name}", node) for each in node.names]
    return sorted(found, key=lambda each: each[1].lineno)


def _is_main_guard(node: ast.If) -> bool:
    return any(getattr(each, "id", "") == "__name__" for each in ast.walk(node.test))
