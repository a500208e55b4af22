"""The user's own files: in S3, in Google Cloud Storage, or in a folder."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ursid.config import Connection
from ursid.errors import UrsidError
from ursid.storage import s3_client, s3_errors
from ursid_worker.lease import Lease


def key_pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within one folder, `**` does not, and `{a,b}` is either."""

    def translate(text: str) -> str:
        return re.escape(text).replace(r"\*\*/", "(?:.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*")

    def either(choices: str) -> str:
        return f"(?:{'|'.join(translate(choice.strip()) for choice in choices.split(','))})"

    pieces = enumerate(re.split(r"\{([^{}]*)\}", glob))
    return re.compile("".join(either(piece) if index % 2 else translate(piece) for index, piece in pieces))


class FileStore(ABC):
    address: str

    def matching(self, glob: str, lease: Lease) -> Iterator[str]:
        pattern = key_pattern(glob)
        for key in self._keys(re.split(r"[*{]", glob)[0]):
            lease.check()
            if pattern.fullmatch(key):
                yield key

    @abstractmethod
    def _keys(self, prefix: str) -> Iterator[str]:
        """In order."""

    @abstractmethod
    def fetch(self, key: str, spare: Path) -> Path:
        """The file on this machine. A download goes to `spare`."""


class S3Files(FileStore):
    def __init__(self, connection: Connection, bucket: str) -> None:
        self.address, self._bucket, self._name = f"s3://{bucket}", bucket, connection.name
        fields = connection.fields
        with self._errors():
            self._client = s3_client(
                fields.get("endpoint_url"),
                fields.get("access_key") or fields.get("access_key_id"),
                fields.get("secret_key") or fields.get("secret_access_key"),
                region_name=fields.get("region"),
                aws_session_token=fields.get("session_token"),
            )

    def _errors(self) -> AbstractContextManager[None]:
        return s3_errors(self.address, f"Check the connection `{self._name}`.")

    def _keys(self, prefix: str) -> Iterator[str]:
        with self._errors():
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
                yield from (each["Key"] for each in page.get("Contents", []))

    def fetch(self, key: str, spare: Path) -> Path:
        with self._errors():
            self._client.download_file(self._bucket, key, str(spare))
        return spare


class GoogleFiles(FileStore):
    def __init__(self, connection: Connection, bucket: str) -> None:
        from google.cloud.storage import Client

        from ursid_worker.google import client_settings

        self.address, self._name = f"gs://{bucket}", connection.name
        self._bucket = Client(connection.fields.get("project_id"), **client_settings(connection)).bucket(bucket)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError

        try:
            yield
        except (GoogleAPIError, GoogleAuthError) as error:
            raise UrsidError(
                f"{self.address} cannot be used: {error}", f"Check the connection `{self._name}`."
            ) from None

    def _keys(self, prefix: str) -> Iterator[str]:
        with self._errors():
            yield from (blob.name for blob in self._bucket.list_blobs(prefix=prefix))

    def fetch(self, key: str, spare: Path) -> Path:
        with self._errors():
            self._bucket.blob(key).download_to_filename(str(spare), raw_download=key.endswith(".gz"))
        return spare


class LocalFiles(FileStore):
    def __init__(self, folder: Path) -> None:
        self.address, self._folder = str(folder), folder

    def _keys(self, prefix: str) -> Iterator[str]:
        below = (self._folder / prefix.rpartition("/")[0]).rglob("*")
        return iter(sorted(path.relative_to(self._folder).as_posix() for path in below if path.is_file()))

    def fetch(self, key: str, spare: Path) -> Path:
        return self._folder / key
