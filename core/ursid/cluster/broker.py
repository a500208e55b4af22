"""The Celery app and the Redis client. Celery only carries tasks; leases and retries are Ursid's own."""

from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ursid.errors import TransientError, UrsidError

SOCKET_TIMEOUT = 5
# Workers take tasks in this order. A backfill's commits go before its extracts, which would otherwise pile up.
PRIORITIES = ORDINARY, BACKFILL, RUNNING_AHEAD = 0, 6, 9


def queue_key(queue: str) -> str:
    return f"ursid.{queue}"


def queue_list(queue: str, priority: int) -> str:
    """Kombu keeps a list for each priority."""
    return queue_key(queue) + (f"\x06\x16{priority}" if priority else "")


def queue_lists(queue: str) -> list[str]:
    return [queue_list(queue, priority) for priority in PRIORITIES]


def queue_length(client: Any, queue: str) -> int:
    return sum(map(client.llen, queue_lists(queue)))


def own_queue(worker: str) -> str:
    """The queue that only this worker takes from."""
    return f"worker.{worker}"


def celery_app(broker: str) -> Any:
    from celery import Celery

    app = Celery("ursid", set_as_current=False, fixups=[])
    app.conf.update(
        broker_url=broker,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        # A late acknowledgement would deliver a long step again when its visibility timeout ran out.
        task_acks_late=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_connect_timeout": SOCKET_TIMEOUT,
            "socket_keepalive": True,
            # Kombu would keep a copy of each message until it is acknowledged. Leases notice a lost one anyway.
            "ack_emulation": False,
        },
    )
    return app


def connect(broker: str) -> Any:
    """A client that has reached the broker once. It never repeats a command by itself."""
    try:
        client = redis.Redis.from_url(
            broker,
            decode_responses=True,
            socket_timeout=SOCKET_TIMEOUT,
            socket_connect_timeout=SOCKET_TIMEOUT,
            socket_keepalive=True,
            retry=Retry(NoBackoff(), 0),
        )
        memory: Any = client.info("memory")
    except (redis.RedisError, ValueError) as error:
        is_away = isinstance(error, redis.ConnectionError | redis.TimeoutError)
        kind = TransientError if is_away and not isinstance(error, redis.AuthenticationError) else UrsidError
        raise kind(f"Redis at {address(broker)} cannot be used: {error}", "Check URSID_BROKER.") from None
    if memory.get("maxmemory") and (policy := memory.get("maxmemory_policy")) != "noeviction":
        cause = f"Redis at {address(broker)} may drop queues when it is full: its maxmemory-policy is {policy}."
        raise UrsidError(cause, "Set it to noeviction.")
    return client


def address(url: str) -> str:
    """The URL without its password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
