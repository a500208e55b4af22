"""A change to several files, which can be shown before it is made."""

from ursid.editing.differences import changed_runs
from ursid.errors import UrsidError
from ursid.frozen import frozen

# The version of a file that is not there.
NO_FILE = ""


class Conflict(UrsidError):
    """The disk does not hold what the change began from, so nothing was written. Its text is None if it has none."""

    def __init__(self, file: str, text: str | None, version: str, remedy: str = "Look at it, and try again.") -> None:
        cause = "The file has changed on disk." if version else "The file has been deleted on disk."
        super().__init__(cause, remedy, file)
        self.file, self.text, self.version = file, text, version


@frozen
class ChangedLines:
    line: int
    old: str
    new: str


@frozen
class FileChange:
    file: str
    # What the file must still be.
    version: str
    # Both are None where its content stays as it is, and `old` is for a new file.
    old: str | None = None
    new: str | None = None
    moves_to: str = ""
    is_deleted: bool = False

    @property
    def lines(self) -> list[ChangedLines]:
        old, new = (text.split("\n") if text else [] for text in (self.old, self.new))
        return [
            ChangedLines(start + 1, "\n".join(old[start:stop]), "\n".join(new[first:last]))
            for start, stop, first, last in changed_runs(old, new)
        ]


@frozen
class Change:
    # Such as "Delete shop.orders".
    title: str
    parts: tuple[FileChange, ...]
    # What the user should know, such as that a table stays in the warehouse.
    notes: tuple[str, ...] = ()
    # The file to open afterwards, if any.
    file: str = ""
    # Once it is made, what `ProjectFiles.undo` takes.
    id: str = ""

    @property
    def files(self) -> list[str]:
        """All that it makes, changes, moves or deletes."""
        return [name for part in self.parts for name in (part.file, part.moves_to) if name]
