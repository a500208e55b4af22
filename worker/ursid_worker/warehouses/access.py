"""For whom, and for which commit, a session works."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ursid.frozen import frozen
from ursid.names import TableName
from ursid.platforms import Platform
from ursid.query_annotations import with_comment
from ursid_worker.lease import Lease
from ursid_worker.recording import SqlRecorder


@dataclass
class Findings:
    """What sessions learn that the coordinator wants to hear."""

    pinned_ids: dict[str, str] = field(default_factory=dict)
    bytes_billed: int = 0
    sql: SqlRecorder = field(default_factory=SqlRecorder)


@frozen
class Access:
    """On whose behalf a session is opened."""

    # Relative paths in SQL start here.
    folder: Path
    lease: Lease = field(default_factory=Lease)
    say: Callable[[str], None] = print
    schema_prefix: str = ""
    # For the user's own statements, which may clash with any other step's in a database that does not wait for locks.
    alone: bool = False
    # For queries that bring all their own rows. A database that is a file then need not be opened, or be there.
    uses_no_tables: bool = False
    # For a mere look. A database that is a file, and is not there yet, then stands for an empty one and is not made.
    only_looks: bool = False
    expected_pinned_ids: Mapping[str, str] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    # The asset's own, for a warehouse that is connected to over a network.
    timeout: float | None = None
    # The names of the pipeline's views, without any prefix.
    view_assets: Callable[[], Sequence[TableName]] = tuple
    # The section of the asset's header that is named for that platform.
    options_for: Callable[[Platform], Mapping[str, Any]] = lambda _: {}
    # The fields of `--query-annotations`, for a statement that is sent for those checks.
    annotate: Callable[[Sequence[str]], dict[str, Any]] = lambda _: {}

    @property
    def annotations(self) -> dict[str, Any]:
        return self.annotate(self.findings.sql.checks)

    def annotated(self, sql: str) -> str:
        """For the very text that a driver is given, so that nothing which reads statements meets the comment."""
        return with_comment(sql, self.annotations)


@frozen
class Fence:
    """Names a commit, for a warehouse that keeps commits apart by the ids of their jobs."""

    own: str
    earlier: Sequence[str] = ()
    is_retry: bool = False
