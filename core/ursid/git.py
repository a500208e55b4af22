"""The little that Ursid asks of git, which need not be installed."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path


def commit_hash(root: Path) -> str:
    return (_ask(root, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip()


def is_dirty(root: Path, besides: Iterable[Path]) -> bool | None:
    """Whether any file but those differs from the commit, or is new and not ignored. None if git cannot say."""
    left_out = [f":(exclude,literal){each.relative_to(root)}" for each in besides if root in each.parents]
    # Without the lock on the index, which would fail a `git commit` that the user types at that moment.
    changes = _ask(root, "--no-optional-locks", "status", "--porcelain", "-unormal", "--", ".", *left_out)
    return None if changes is None else bool(changes)


def unignored_files(root: Path) -> list[str] | None:
    """What git tracks or does not ignore; None outside a repository."""
    listed = _ask(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return None if listed is None else [name.rstrip("/") for name in listed.split("\0") if name]


def _ask(root: Path, *arguments: str) -> str | None:
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, stdin=subprocess.DEVNULL)
    return os.fsdecode(done.stdout) if done.returncode == 0 else None
