"""Talking to BigQuery: every call is safe to repeat, and every job is cancelled with its step."""

import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, count, repeat
from typing import Any, TypeVar

from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud import bigquery
from requests import RequestException

from ursid.errors import TransientError, UrsidError
from ursid_worker.lease import Cancelled
from ursid_worker.warehouses.access import Access
from ursid_worker.warehouses.errors import QueryError

T = TypeVar("T")

CALL_BACKOFF = (0.2, 0.5, 1, 2, 4)
_POLL_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.1, 0.2, 0.2, 0.3, 0.5, 0.5, 0.5)
# The client's own retries take up to ten minutes, and nothing can interrupt them.
ONCE: dict[str, Any] = {"retry": None, "timeout": 60}
_OUTAGES = (exceptions.ServerError, exceptions.TooManyRequests, exceptions.RetryError, RequestException, TransportError)
# A rate limit can come as `invalidQuery`, so the message counts as well as the reason.
_PASSING = re.compile(
    r"(?i)rateLimitExceeded|backendError|internalError|exceeded rate limits|concurrent update|could not serialize"
)


class Jobs:
    def __init__(self, client: Any, access: Access) -> None:
        self.client, self._access = client, access
        self.location: str | None = client.location

    def call(self, request: Callable[[], T], sql: str = "") -> T:
        """Raises Google's `NotFound` and `Conflict` as they are, for callers that expect them."""
        for delay in (*CALL_BACKOFF, None):
            self._access.lease.check()
            try:
                return request()
            except (exceptions.NotFound, exceptions.Conflict):
                raise
            except (*_OUTAGES, exceptions.GoogleAPICallError, GoogleAuthError) as error:
                message = re.sub(r"^(GET|POST|PUT|PATCH|DELETE) \S+: ", "", str(getattr(error, "message", error)))
                if not isinstance(error, _OUTAGES) and not _PASSING.search(f"{error} {getattr(error, 'errors', '')}"):
                    raise QueryError(message, sql) from None
                if delay is None:
                    raise TransientError(f"BigQuery cannot be reached: {message}") from None
                self._access.lease.sleep(delay)
        raise AssertionError

    def find(self, job_id: str) -> Any:
        with suppress(exceptions.NotFound):
            return self.call(lambda: self.client.get_job(job_id, location=self.location, **ONCE))

    def start(self, job_id: str, submit: Callable[[], Any], sql: str = "") -> Any:
        """The job with that id, whoever created it. If a reply is lost, the repeated request finds the id taken."""
        try:
            return self.call(submit, sql)
        except exceptions.Conflict:
            # Just after a conflict, the job may not be found yet.
            for delay in CALL_BACKOFF:
                if job := self.find(job_id):
                    return job
                self._access.lease.sleep(delay)
            raise TransientError(f"BigQuery has the job {job_id}, but does not show it yet.") from None
        except exceptions.NotFound as error:
            raise QueryError(error.message, sql) from None

    def wait(self, job: Any, *, own: bool = True) -> None:
        try:
            for delay in chain(_POLL_SECONDS, repeat(1)):
                if job.state == "DONE":
                    return
                self._access.lease.sleep(delay)
                with suppress(exceptions.NotFound):
                    self.call(lambda: job.reload(**ONCE))
        except Cancelled:
            if own:
                with suppress(*_OUTAGES, exceptions.GoogleAPICallError):
                    self.client.cancel_job(job.job_id, location=job.location, retry=None, timeout=3)
            raise

    def finish(self, job: Any, sql: str = "") -> Any:
        self.wait(job)
        self._access.findings.bytes_billed += getattr(job, "total_bytes_billed", None) or 0
        if failure := job.error_result:
            message = failure.get("message", "")
            raise TransientError(message) if _PASSING.search(str(failure)) else QueryError(message, sql)
        return job

    def _submit(self, sql: str, job_id: str, **settings: Any) -> Any:
        config = bigquery.QueryJobConfig(**settings)
        options = {"job_id": job_id, "job_retry": None, "location": self.location, **ONCE}
        return self.start(job_id, lambda: self.client.query(sql, config, **options), sql)

    def query(self, sql: str) -> Any:
        # A cached result would hide what the last commit wrote.
        return self.finish(self._submit(sql, fresh_id(), use_query_cache=False), sql)

    def dry_run(self, sql: str) -> Any:
        return self._submit(sql, fresh_id(), dry_run=True)

    def wait_out(self, fence: str) -> str | None:
        """Waits for the fence's jobs to end. Returns the id for the next one, or None if one has succeeded."""
        for number in count():
            if not (job := self.find(job_id := f"ursid_{fence}_{number}")):
                return job_id
            self.wait(job, own=False)
            if not job.error_result:
                break
        return None

    def run_once(self, sql: str, job_id: str) -> None:
        """Of all the attempts that get here with one id, one runs its statements and the others watch."""
        job = self._submit(mine := f"{sql}\n-- {uuid.uuid4().hex}", job_id)
        try:
            self.finish(job, sql)
        except UrsidError as error:
            if job.query != mine and not isinstance(error, Cancelled):
                raise TransientError(f"An earlier attempt's job failed: {error}") from None
            raise


def fresh_id() -> str:
    return f"ursid_{uuid.uuid4().hex}"
