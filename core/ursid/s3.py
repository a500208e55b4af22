"""Talking to S3, and to the services that speak its protocol."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any
from urllib.parse import urlsplit

from ursid.errors import TransientError, UrsidError

CONNECT_SECONDS, SILENCE_SECONDS = 5, 20
_BUSY = re.compile(r"\((5\d\d|SlowDown|InternalError|ServiceUnavailable|RequestTimeout)\)|Max Retries Exceeded")
_AMAZON = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")


class KeyState(Enum):
    PRESENT = auto()
    MISSING = auto()
    # To a caller who may not list the bucket, S3 says this of a missing key too.
    DENIED = auto()


def s3_client(endpoint: str | None, key_id: str | None, secret: str | None, **more: str | None) -> Any:
    """Whatever is not given comes from boto3's usual sources."""
    import boto3
    from botocore.config import Config

    session = boto3.Session()
    keys = {"aws_access_key_id": key_id or None, "aws_secret_access_key": secret or None}
    waits = {"connect_timeout": CONNECT_SECONDS, "read_timeout": SILENCE_SECONDS, "retries": {"mode": "standard"}}

    def client(**checksums: str) -> Any:
        config = Config(max_pool_connections=64, **waits, **checksums)
        return session.client("s3", endpoint_url=endpoint or None, config=config, **keys, **more)

    # Only a client knows its endpoint, which may come from a variable or a profile.
    if (urlsplit((usual := client()).meta.endpoint_url).hostname or "").endswith(_AMAZON):
        return usual
    # Other services refuse the checksums that boto3 appends to an upload, or store them as a part of it.
    names = ("request_checksum_calculation", "response_checksum_validation")
    return client(**{name: os.environ.get(f"AWS_{name.upper()}", "when_required") for name in names})


def key_state(client: Any, bucket: str, key: str) -> KeyState:
    """Needs no permission but to read that key."""
    from botocore.exceptions import ClientError

    try:
        client.head_object(Bucket=bucket, Key=key)
        return KeyState.PRESENT
    except ClientError as error:
        if (status := error.response["ResponseMetadata"]["HTTPStatusCode"]) not in (403, 404):
            raise
    # The answer to HEAD has no body, and so does not tell a missing key from a missing bucket or a wrong secret.
    try:
        client.get_object(Bucket=bucket, Key=key, Range="bytes=0-0")["Body"].close()
    except ClientError as error:
        code = error.response["Error"].get("Code")
        is_lasting = code == "NoSuchBucket" if status == 404 else code not in ("AccessDenied", "403", "NoSuchKey")
        if is_lasting or (status == 403 and "s3:GetObject" in str(error)):
            raise
        return KeyState.MISSING if status == 404 else KeyState.DENIED
    return KeyState.PRESENT


@contextmanager
def s3_errors(place: str, remedy: str) -> Iterator[None]:
    from boto3.exceptions import Boto3Error
    from botocore import exceptions

    try:
        yield
    except exceptions.SSLError as error:
        kind = UrsidError if "CERTIFICATE_VERIFY_FAILED" in str(error) else TransientError
        raise kind(f"{place} cannot be used: {error}", f"{remedy} AWS_CA_BUNDLE names a private CA.") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise TransientError(f"{place} cannot be reached: {error}", remedy) from None
    except (exceptions.BotoCoreError, exceptions.ClientError, Boto3Error) as error:
        kind = TransientError if _BUSY.search(str(error)) else UrsidError
        raise kind(f"{place} cannot be used: {error}", remedy) from None
