"""Real worker processes, each in an empty folder with nothing but a config file."""

import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from support.projects import URSID, started


class Cluster(ExitStack):
    def __init__(self, folder, redis, s3, config, **variables):
        super().__init__()
        self.folder, self.redis, self.s3, self.config = folder, redis, s3, config
        self.prefix = uuid.uuid4().hex
        self.variables = {"URSID_BROKER": redis.url, "URSID_STORAGE": str(folder / "storage"), **variables}
        if s3:
            self.variables |= {
                "URSID_STORAGE": f"s3://{s3.bucket}/{self.prefix}",
                "URSID_STORAGE_ENDPOINT": s3.endpoint,
                "URSID_STORAGE_KEY_ID": s3.key_id,
                "URSID_STORAGE_SECRET": s3.secret,
            }

    def start_workers(self, count=1, arguments=("--concurrency", "2"), config=None, **variables):
        workers = []
        for _ in range(count):
            home = Path(tempfile.mkdtemp(prefix="worker-", dir=self.folder))
            (home / "config.yml").write_text(config or self.config)
            command = [*URSID, "worker", "--config-file", "config.yml", *arguments]
            workers.append(self.enter_context(started(command, home, {**self.variables, **variables})))
        for worker in workers:
            worker.await_text("is ready")
        return workers
