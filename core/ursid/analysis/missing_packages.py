"""Imports that an asset's environment will not have."""

import ast
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from ursid.analysis.python_places import conditional_nodes, range_of, text_of
from ursid.editing.distributions import known_distribution
from ursid.editing.packages import add_package, how_to_add
from ursid.errors import Problem
from ursid.project.asset import Asset
from ursid.project.layout import relative
from ursid.project.python_code import Module, PythonCode
from ursid.project.requirements import package_name

# For a module, parts of the names of common packages that bring it along.
_BROUGHT_BY = {
    "botocore": "boto3 s3fs awswrangler",
    "boto3": "awswrangler",
    "certifi": "requests httpx",
    "cv2": "opencv",
    "dateutil": "pandas boto3 matplotlib",
    "duckdb": "bruin_sdk",
    "numpy": "pandas scipy scikit_learn matplotlib bruin_sdk seaborn yfinance",
    "pandas": "bruin_sdk seaborn yfinance db_dtypes awswrangler",
    "pil": "matplotlib",
    "psycopg2": "bruin_sdk",
    "pyarrow": "db_dtypes awswrangler",
    "pytz": "pandas",
    "requests": "dlt google_cloud yfinance",
    "typing_extensions": "pydantic sqlalchemy",
    "urllib3": "requests boto3",
}
# Any package of Google's may give `google`, except that each of its clouds' clients is a package to itself.
_GOOGLE = "google bigquery gbq gcp gcsfs gspread bigframes firebase protobuf bruin_sdk"
_GOOGLE_CLIENTS = "aiplatform gbq gcp gcsfs bigframes firebase dbt_bigquery bruin_sdk"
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
    given += ["pyarrow"] if asset.is_staged else []
    given += [package for sdk, brought in _SDKS.items() if code.imports_any(sdk) for package in brought]
    reported = set()
    for module in code.modules.values():
        for dotted, node in _needed(module):
            top = dotted.partition(".")[0]
            package = known_distribution(dotted) or top
            if (module.path, top) in imported and package not in reported and not _is_provided(dotted, given):
                reported.add(package)
                shown = ".".join(dotted.split(".")[:3]) if dotted.startswith("google.cloud.") else top
                yield Problem(
                    f"`{shown}` is imported, but the requirements do not list it.",
                    how_to_add(requirements, asset, dotted),
                    relative(module.path, requirements.root),
                    node.lineno,
                    "warning",
                    range_of(text_of(module), node),
                    add_package(requirements, asset, dotted),
                )


def _is_provided(dotted: str, given: list[str]) -> bool:
    top, known = dotted.partition(".")[0].lower(), package_name(known_distribution(dotted) or "")
    if top != "google":
        # Packages wrap a module's name in many ways: PyYAML, python-dotenv, psycopg2-binary.
        hints = [top, known or top, *_BROUGHT_BY.get(top, "").split()]
    elif known.startswith("google_cloud_") and known != "google_cloud_core":
        hints = [known.removeprefix("google_cloud_"), *_GOOGLE_CLIENTS.split()]
    else:
        hints = [known or top, *_GOOGLE.split()]
    return any(hint in name for hint in hints for name in given)


@lru_cache(maxsize=1024)
def _needed(module: Module) -> list[tuple[str, ast.stmt | ast.alias]]:
    """Each name that it imports, with its place, less those that it expects to be missing or may never import."""
    tried = (
        part for node in module.nodes if type(node) is ast.Try for part in (*node.body, *node.handlers, *node.orelse)
    )
    guarded = conditional_nodes(module) | {inner for part in tried for inner in ast.walk(part)}
    found: list[tuple[str, ast.stmt | ast.alias]] = []
    for node in (each for each in module.nodes if type(each) in (ast.Import, ast.ImportFrom) and each not in guarded):
        if isinstance(node, ast.Import):
            found += [(each.name, each if len(node.names) > 1 else node) for each in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found += [(f"{node.module}.{each.name}", node) for each in node.names]
    return sorted(found, key=lambda each: each[1].lineno)
