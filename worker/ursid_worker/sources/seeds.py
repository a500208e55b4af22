"""A seed: one file in the project, or at a URL."""

import urllib.request
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ursid.errors import TransientError, UrsidError
from ursid_worker.context import StepContext
from ursid_worker.lease import Lease
from ursid_worker.sources.files import read_file

_DOWNLOAD_TIMEOUT = 60


def read_seed(context: StepContext, scratch: Path) -> Iterator[Any]:
    path = context.asset_run.parameter("path", str)
    # A URL's query may be a signature.
    name = path.partition("?")[0]
    download = partial(_download, path, name, scratch / "download", context.lease)
    file = context.asset_run.seed_file(context.root) or context.lease.unless_cancelled(download)
    if not file.is_file():
        origin, line = context.asset.origin.file, context.asset.line("parameters", "path")
        raise UrsidError(f"There is no file {name}.", "The path is relative to the asset's file.", origin, line)
    return read_file(context, file, name)


def _download(url: str, name: str, target: Path, lease: Lease) -> Path:
    try:
        with urllib.request.urlopen(url, timeout=_DOWNLOAD_TIMEOUT) as reply, target.open("wb") as file:
            while piece := reply.read1(1 << 20):
                lease.check()
                file.write(piece)
            missing = reply.length
    except OSError as error:
        raise UrsidError(f"{name} cannot be fetched: {error}") from None
    if missing:
        raise TransientError(f"The download of {name} broke off.")
    return target
