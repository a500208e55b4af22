"""The workers that are alive, as each describes itself."""

from typing import Any

from pydantic import BaseModel

from ursid.messages import PROTOCOL

_NAMES = "ursid:workers"


class Member(BaseModel, frozen=True):
    name: str
    protocol: int = PROTOCOL
    # By Redis's clock, so that every coordinator agrees on who came first.
    joined: float = 0
    queues: list[str] = []
    slots: int = 0
    # For each environment, the host and path behind each DuckDB connection.
    duckdb_files: dict[str, dict[str, str]] = {}
    leaving: bool = False


class Roster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def now(self) -> float:
        seconds, microseconds = self._client.time()
        return float(seconds + microseconds / 1e6)

    def announce(self, member: Member, seconds: float) -> None:
        with self._client.pipeline() as batch:
            batch.set(_key(member.name), member.model_dump_json(), px=int(seconds * 1000))
            batch.sadd(_NAMES, member.name).pexpire(_NAMES, 86_400_000).execute()

    def leave(self, name: str) -> None:
        with self._client.pipeline() as batch:
            batch.delete(_key(name)).srem(_NAMES, name).execute()

    def members(self) -> list[Member]:
        """The longest-serving first."""
        names = list(self._client.smembers(_NAMES))
        entries = self._client.mget([_key(name) for name in names]) if names else []
        if gone := [name for name, entry in zip(names, entries, strict=True) if not entry]:
            self._client.srem(_NAMES, *gone)
        found = (Member.model_validate_json(entry) for entry in entries if entry)
        return sorted(found, key=lambda member: (member.joined, member.name))


def _key(name: str) -> str:
    return f"ursid:worker:{name}"
