"""Assets that seem to hand files to one another, which works only where they share a disk."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from ursid.errors import Problem
from ursid.options import option
from ursid.project.asset import Asset
from ursid.project.graph import Graph, reach
from ursid.project.python_code import Module
from ursid.sqltext import Syntax

_WRITING_CALL = re.compile(r"to_(csv|parquet|json|excel|pickle|feather)|(write|sink)_\w+|dump|save\w*|urlretrieve")
_SUFFIX = re.compile(r"\.(csv|tsv|parquet|jsonl?|txt|xlsx?|pkl|pickle|joblib|arrow|feather|npy|zip|gz)")
_FILE_NAME = re.compile(rf"[\w*-]{_SUFFIX.pattern}$")


def file_names(words: list[str]) -> set[str]:
    return {PurePosixPath(word).name for word in words if "://" not in word and _FILE_NAME.search(word)}


def files_in_sql(sql: str, syntax: Syntax) -> tuple[set[str], bool]:
    """Those that it names, and whether it writes any."""
    tokens = list(syntax.tokens(sql)) if _SUFFIX.search(sql) else []
    named = file_names([each.unquoted for each in tokens if each.kind == "string"])
    return named, bool(named) and {"copy", "to"} <= {each.word for each in tokens}


@lru_cache(maxsize=512)
def files_named_in(module: Module) -> set[str]:
    return file_names(module.words)


@lru_cache(maxsize=512)
def writes_files(module: Module) -> bool:
    for call in module.calls:
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        modes = [getattr(each, "value", None) for each in (*call.args, *(word.value for word in call.keywords))]
        if _WRITING_CALL.fullmatch(name) or (name == "open" and any(mode in ("w", "wb", "a") for mode in modes)):
            return True
    return False


def passed_files(
    written: dict[str, Asset], named: dict[str, set[str]], graph: Graph, assets: dict[str, Asset]
) -> Iterator[Problem]:
    """One warning is enough: the remedy is the same for the whole pipeline."""
    for reader, files in named.items():
        for file in sorted(files & written.keys()):
            writer = written[file].name
            ends = [(writer, reader), (reader, writer)]
            for first, later in ends if writer != reader else []:
                if first in reach(graph.upstream, [later]):
                    cause = (
                        f"`{first}` seems to pass {file} on to `{later}`, and on a cluster they may not share a disk."
                    )
                    remedy = f"Run this pipeline with {option('one_worker')} there."
                    yield assets[later].problem((), cause, remedy, warning=True)
                    return
