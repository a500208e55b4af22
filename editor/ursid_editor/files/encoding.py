"""Between a file's bytes and its text in memory, which has `\\n` line ends and no byte order mark."""

import re
from codecs import BOM_UTF8, BOM_UTF16_LE
from collections import Counter

from ursid.editing.differences import changed_runs
from ursid.errors import UrsidError
from ursid.project.documents import MAX_BYTES

LINE_END = re.compile(r"\r\n?|\n")


def as_text(content: bytes, file: str) -> str:
    _check_size(content, file)
    try:
        if _is_from_powershell(content, file):
            return _normalized(content.decode("utf-16"))
        if b"\0" not in content:
            return _normalized(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        pass
    raise UrsidError("The file is not UTF-8 text.", "Open it in another editor.", file)


def as_bytes(text: str, like: bytes, file: str) -> bytes:
    """With the byte order mark of the content that it is `like`, and the end that each of its lines has there."""
    if _is_from_powershell(like, file):
        plain = as_bytes(text, like.decode("utf-16", "replace").encode(), file)
        return BOM_UTF16_LE + plain.decode().encode("utf-16-le")
    text, old = _normalized(text.removeprefix("\ufeff")), like.decode("utf-8-sig", "replace")
    if found := re.search(r"[\0\ud800-\udfff]", text):
        line = text.count("\n", 0, found.start()) + 1
        raise UrsidError("This line has a character that a text file cannot hold.", "Remove it.", file, line)
    ends = Counter(LINE_END.findall(old) or ["\n"])
    mixed = _with_ends_of(old, text) if len(ends) > 1 else ""
    # A `\r` before an empty line's `\n` would be one line end.
    written = mixed if _normalized(mixed) == text else text.replace("\n", ends.most_common(1)[0][0])
    _check_size(content := BOM_UTF8 * like.startswith(BOM_UTF8) + written.encode(), file)
    return content


def _is_from_powershell(content: bytes, file: str) -> bool:
    """There, `pip freeze > requirements.txt` writes UTF-16, and uv reads it."""
    return file.endswith("requirements.txt") and content.startswith(BOM_UTF16_LE)


def _with_ends_of(old: str, text: str) -> str:
    """A new line ends as the one that it replaces, or else as the one above it."""
    ends, lines = LINE_END.findall(old), text.split("\n")
    kept = [*ends, ends[-1]]
    for start, stop, first, last in reversed(list(changed_runs(LINE_END.split(old), lines))):
        models = (max(0, min(start + offset, stop - 1, len(ends) - 1)) for offset in range(last - first))
        kept[start:stop] = [ends[each] for each in models]
    return "".join(line + end for line, end in zip(lines, [*kept[:-1], ""], strict=True))


def _normalized(text: str) -> str:
    return LINE_END.sub("\n", text)


def _check_size(content: bytes, file: str) -> None:
    if len(content) > MAX_BYTES:
        raise UrsidError("The file is larger than the limit of 5 MB.", "Open it in another editor.", file)
