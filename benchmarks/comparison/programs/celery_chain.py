"""A Celery app with one task. As a program, it runs a chain of them. Argument: the chain's length."""

import os
import sys
import time

from celery import Celery, chain

app = Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])


@app.task(name="count")
def count(before: int) -> int:
    return before + 1


if __name__ == "__main__":
    length, began = int(sys.argv[1]), time.perf_counter()
    counted = chain(count.s() for _ in range(length))(0).get(timeout=60)
    seconds = time.perf_counter() - began
    if counted != length:
        sys.exit(f"{counted} tasks ran where {length} were due")
    print(seconds)
