"""The names that a new or a renamed asset may have."""

import re

from ursid.errors import UrsidError
from ursid.platforms import BIGQUERY, Platform
from ursid.project.loading import LoadedPipeline
from ursid.typecheck.relations import PLAIN_NAME
from ursid.typecheck.spelling import reserved_words
from ursid_editor.files.bounds import folded

# As Google's projects have them.
_WITH_HYPHENS = re.compile(r"[^\W\d]\w*(-\w+)*")
# Postgres would cut a longer one.
_MOST_BYTES = 63


def check_name(name: str, loaded: LoadedPipeline, platform: Platform | None) -> None:
    """It must be free, and SQL must take it without quotes. `platform` is where its table will be, if it has one."""
    parts = name.split(".")
    shapes = [_WITH_HYPHENS if len(parts) == 3 and platform is BIGQUERY else PLAIN_NAME, PLAIN_NAME, PLAIN_NAME]
    if len(parts) > 3 or not all(shape.fullmatch(part) for shape, part in zip(shapes, parts, strict=False)):
        remedy = "Write it like `shop.orders`: letters, digits and underscores, with no digit first."
        raise UrsidError(f"`{name}` cannot be an asset's name." if name else "An asset needs a name.", remedy)
    for part in parts:
        if len(part.encode()) > _MOST_BYTES:
            raise UrsidError(f"`{part}` is longer than {_MOST_BYTES} bytes.", "Choose a shorter name.")
        if platform and _is_reserved(part, platform):
            raise UrsidError(f"`{part}` is a reserved word in SQL.", "Choose a name that queries need not quote.")
    if platform is BIGQUERY and len(parts) == 1:
        raise UrsidError("A table on BigQuery needs a dataset.", f"Write it like `shop.{name}`.")
    taken = {folded(each): each for each in (*loaded.broken_names, *loaded.pipeline.by_name)}
    if other := taken.get(folded(name)):
        remedy = "Choose another name." if other == name else "Choose a name that differs by more than letter case."
        raise UrsidError(f"The pipeline has an asset `{other}` already.", remedy)


def in_sql(name: str, platform: Platform) -> str:
    """An asset's name, with quotes where it needs them."""
    parts = (part.strip().strip('"`[]') for part in name.split("."))
    quote = platform.syntax.quote_name
    return ".".join(
        part if PLAIN_NAME.fullmatch(part) and not _is_reserved(part, platform) else quote(part) for part in parts
    )


def _is_reserved(word: str, platform: Platform) -> bool:
    return word.lower() in reserved_words(platform.dialect) and word.lower() != platform.default_schema
