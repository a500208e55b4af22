"""Opening a data file, which may be packed, and finding its encoding. `name` is what the user knows it by."""

import codecs
import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from ursid.errors import UrsidError

_TELLING_BYTES, _PIECE_BYTES = 4_000_000, 50_000
_ENCODING_REMEDY = "Save it as UTF-8, or set `parameters.encoding`."


def open_bytes(file: Path, name: str) -> BinaryIO:
    return cast(BinaryIO, gzip.open(file)) if is_packed(name) else file.open("rb")


def is_packed(name: str) -> bool:
    return name.lower().endswith(".gz")


def head_of(file: Path, name: str) -> bytes:
    with open_bytes(file, name) as opened:
        # One large read would set aside all that memory for each small file.
        pieces = iter(partial(opened.read, _PIECE_BYTES), b"")
        return b"".join(islice(pieces, _TELLING_BYTES // _PIECE_BYTES))


@contextmanager
def decoding(file: Path, name: str, given: str, say: Callable[[str], None]) -> Iterator[Callable[[], TextIO]]:
    """Yields a way to open the file as text. Bytes that its encoding lacks are an error with their line."""
    encoding = _encoding(file, name, given, say)
    # These names make Python drop a byte order mark.
    codec = {"utf-8": "utf-8-sig", "utf-16-le": "utf-16", "utf-16-be": "utf-16"}.get(encoding, encoding)

    def open_text(errors: str = "strict") -> TextIO:
        return io.TextIOWrapper(open_bytes(file, name), codec, errors, newline="")

    try:
        yield open_text
    except UnicodeDecodeError:
        with open_text("replace") as marked, open_text("ignore") as unmarked:
            pairs = enumerate(zip_longest(marked, unmarked), 1)
            line = next((number for number, (one, other) in pairs if one != other), None)
        raise UrsidError(f"Part of this file is not {encoding}.", _ENCODING_REMEDY, name, line) from None


def _encoding(file: Path, name: str, given: str, say: Callable[[str], None]) -> str:
    if not (head := head_of(file, name)):
        raise UrsidError("The file is empty.", "Check what wrote it.", name)
    whole_lines = head if len(head) < _TELLING_BYTES else head.rpartition(b"\n")[0] or head
    encoding = "utf-8" if not given and _is_utf8_text(whole_lines) else _other_encoding(whole_lines, given, name)
    if not given and not encoding.startswith("utf"):
        say(f"{name} is not UTF-8, and was read as {encoding}. `parameters.encoding` sets another.")
    return encoding


def _is_utf8_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _other_encoding(data: bytes, given: str, name: str) -> str:
    # This takes longer to import than a small file does to load.
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, [given] if given else [], user_encodings=["utf-8", "windows-1252"])
    if "\0" in (decoded.unicode_markup or "") or decoded.contains_replacement_characters:
        raise UrsidError("This is not text in a known encoding.", _ENCODING_REMEDY, name)
    return codecs.lookup(decoded.original_encoding or "utf-8").name
