"""What takes a change back, without losing anything that was written since."""

from contextlib import suppress
from pathlib import Path

from ursid.editing.differences import changed_runs, lines_of
from ursid.editing.values import read_header
from ursid.errors import UrsidError
from ursid.project.layout import relative
from ursid_editor.files.bounds import Bounds
from ursid_editor.files.disk import Content, copy_of, version_at
from ursid_editor.files.encoding import as_bytes, as_text
from ursid_editor.files.journal import Journal, Record, Swap


def reversal(record: Record, journal: Journal, bounds: Bounds) -> list[Swap]:
    swaps = []
    for file, versions in record.files.items():
        path, before = bounds.entry(file), journal.copy(record, "before", file)
        was_edited = versions.before and versions.after
        if (now := version_at(path)) == versions.before or (was_edited and not now):
            continue
        if now == versions.after and not was_edited:
            swaps.append(Swap(path, now, copy_of(before) if versions.before else None))
        elif now == versions.after:
            swaps.append(Swap(path, now, Content(before.read_bytes(), like=path)))
        elif was_edited and (merged := _merged(file, path, before, journal.copy(record, "after", file))):
            swaps.append(Swap(path, now, merged))
        else:
            copies = relative(journal.copy(record, "before", ""), bounds.root)
            remedy = "Move it out of the way, and undo again." if not versions.after else "Take that change back first."
            cause = f"`{record.title}` cannot be undone, since this file is newer."
            raise UrsidError(cause, f"{remedy} The earlier files are in {copies}." if before.exists() else remedy, file)
    return swaps


def _merged(file: str, path: Path, before: Path, after: Path) -> Content | None:
    """With the change taken back and the later ones kept, unless they touch the same lines."""
    if path.is_symlink():
        return None
    content = path.read_bytes()
    old, base, now = (lines_of(as_text(each, file)) for each in (before.read_bytes(), after.read_bytes(), content))
    later, merged = list(changed_runs(base, now)), list(now)
    for start, stop, first, last in reversed(list(changed_runs(base, old))):
        if any((start < end and begin < stop) or (start, stop) == (begin, end) for begin, end, _, _ in later):
            return None
        shift = sum((b - a) - (end - begin) for begin, end, a, b in later if end <= start)
        merged[start + shift : stop + shift] = old[first:last]
    text = "".join(merged)
    if _is_readable(file, "".join(now)) and not _is_readable(file, text):
        return None
    return Content(as_bytes(text, content, file), like=path)


def _is_readable(file: str, text: str) -> bool:
    with suppress(UrsidError):
        return bool(read_header(file, text))
    return False
