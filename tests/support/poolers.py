"""PgBouncer in transaction mode, before a test's Postgres."""

import os
import shutil
import tempfile
from pathlib import Path

from support.servers import PASSWORD, Server, require


class PgBouncer(Server):
    def __init__(self, postgres, **settings):
        super().__init__()
        self._target, self._settings = postgres.port, settings

    def start(self):
        self._folder = Path(tempfile.mkdtemp(prefix="ursid-pgbouncer-"))
        settings = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": "", "auth_file": "users"}
        settings |= {"pool_mode": "transaction", "auth_type": "plain", **self._settings}
        lines = [f"{name} = {value}" for name, value in settings.items()]
        databases = f"[databases]\n* = host=127.0.0.1 port={self._target}\n"
        (self._folder / "pgbouncer.ini").write_text("\n".join([databases, "[pgbouncer]", *lines, ""]))
        (self._folder / "users").write_text(f'"postgres" "{PASSWORD}"\n')
        # It refuses to run as root.
        user = {"user": "postgres"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(self._folder, "postgres")
        self._launch(require("pgbouncer", "pgbouncer"), "pgbouncer.ini", cwd=self._folder, **user)

    def stop(self):
        super().stop()
        shutil.rmtree(self._folder, ignore_errors=True)
