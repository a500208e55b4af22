"""Which files the editor may touch: those inside the project that hold no credentials, history or tables."""

import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ursid.config import Config
from ursid.errors import UrsidError
from ursid.file_stamps import stamp_of
from ursid.links import state_place
from ursid.private_files import files_named_in, has_private_content, has_private_name
from ursid.project.layout import CONFIG_NAME, is_within, relative

_KEPT_BY_TOOLS = re.compile(r"(^|/)\.(git|hg|svn|ursid|ursid-releases)(/|$)")
_DATABASE = re.compile(r"\.(duckdb|ddb|db|sqlite3?|wal)(-wal|-shm|-journal)?$|\.(duckdb|db)\.tmp/")
_SQLITE = b"SQLite format 3\0"


class Forbidden(UrsidError):
    """The editor does not touch that file."""


class Bounds:
    def __init__(self, root: Path, config_file: Path | None, private: Callable[[], Iterable[Path]]) -> None:
        self.root = root.resolve()
        self._config_file = (config_file or self.root / CONFIG_NAME).absolute()
        self._named, self._private = {self._config_file}, private
        self._config_stamp: object = None

    def entry(self, file: str) -> Path:
        """The file itself, even if it is a link. Raises `Forbidden` unless what it leads to is allowed too."""
        entry = self.place(file)
        _check_content(file, entry)
        return entry

    def place(self, file: str) -> Path:
        """As `entry`, going by its name and its links alone."""
        return self._place(file, self._hidden())

    def target(self, file: str) -> Path:
        """Where its content lies."""
        return Path(os.path.realpath(self.entry(file)))

    def allowed(self, files: Iterable[str]) -> Iterator[str]:
        hidden = self._hidden()
        for file in files:
            with suppress(Forbidden):
                _check_content(file, self._place(file, hidden))
                yield file

    def _place(self, file: str, hidden: set[str]) -> Path:
        if not _is_plain(file):
            raise Forbidden(f"{file!r} is not the name of a file in the project.", "Give its path from the root.")
        entry = Path(os.path.realpath((self.root / file).parent), file.rpartition("/")[2])
        target = Path(os.path.realpath(entry)) if os.path.islink(entry) else entry  # noqa: PTH114
        if not (entry.is_relative_to(self.root) and target.is_relative_to(self.root)):
            raise Forbidden("A link leads from this file out of the project.", "Open it in another editor.", file)
        for name in {folded(each) for each in (file, relative(entry, self.root), relative(target, self.root))}:
            is_hidden = any(is_within(name, each) for each in hidden)
            if is_hidden or has_private_name(name) or _KEPT_BY_TOOLS.search(name) or _DATABASE.search(name):
                raise _private(file)
        return entry

    def _hidden(self) -> set[str]:
        """What is private whatever its name. It is worked out each time, since links and the config file change."""
        with suppress(UrsidError, OSError):
            if (stamp := stamp_of(self._config_file)) != self._config_stamp:
                self._config_stamp = stamp
                # None is forgotten, since a config file that is half edited names none.
                self._named |= set(files_named_in(Config.read(self._config_file, self.root)))
        linked = (path for path in self.root.glob(".*") if has_private_name(path.name) or path.name == ".git")
        places = (
            Path(os.path.realpath(path)) for path in (*self._named, *self._private(), *linked, state_place(self.root))
        )
        return {folded(relative(path, self.root)) for path in places if self.root in path.parents}


def folded(name: str) -> str:
    """As macOS compares the names of files."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_plain(file: str) -> bool:
    return not re.search(r"[\x00-\x1f\\\ud800-\udfff]", file) and not {"", ".", ".."} & set(file.split("/"))


def _check_content(file: str, path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Forbidden("This is not a plain file.", file=file)
        if status.st_nlink > 1:
            cause = "This file is a hard link, so it may also be a private file or one outside the project."
            raise Forbidden(cause, "Put a copy in its place, or open it in another editor.", file)
        if _is_private(path, stamp_of(path)):
            raise _private(file)
    except FileNotFoundError:
        return
    except OSError as error:
        raise Forbidden(f"The file cannot be read: {error.strerror}.", file=file) from None


@lru_cache(maxsize=16_384)
def _is_private(path: Path, _stamp: object) -> bool:
    with path.open("rb") as opened:
        return opened.read(len(_SQLITE)) == _SQLITE or has_private_content(path)


def _private(file: str) -> Forbidden:
    cause = "The editor leaves alone what may hold credentials, a database, or the state of git or Ursid."
    return Forbidden(cause, "Open it in another editor.", file)
