"""A private certificate authority, and servers that use it."""

import shutil
import subprocess

from support.servers import Postgres, Redis, require


class Authority:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.certificate, self._key = self._make("ca", "-addext", "keyUsage=keyCertSign")

    def issue(self, name):
        """The certificate and the key of a host or a user."""
        extensions = ["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, "-CA", self.certificate, "-CAkey", self._key, *extensions)

    def _make(self, name, *more):
        files = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", files[1]]
        command = [require("openssl", "openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", files[0]]
        subprocess.run([*command, *more], check=True, capture_output=True)
        return files


class RedisWith(Redis):
    def __init__(self, folder, *arguments):
        super().__init__()
        self.arguments = ["--dir", folder, "--port", self.port, *arguments]

    def start(self):
        self._launch(require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--save", "", *self.arguments)


class TlsRedis(RedisWith):
    """Its certificate is for `localhost`."""

    def __init__(self, authority, clients="no"):
        super().__init__(authority.folder)
        certificate, key = authority.issue("localhost")
        self.arguments += ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", clients]
        self.arguments += ["--tls-cert-file", certificate, "--tls-key-file", key]
        self.arguments += ["--tls-ca-cert-file", authority.certificate]

    @property
    def url(self):
        return f"rediss://localhost:{self.port}/0"


class TlsPostgres(Postgres):
    """Its certificate is for `localhost`. The role `certified` signs in with one of its own."""

    def __init__(self, authority):
        super().__init__(("fsync=off", "ssl=on", "ssl_ca_file=ca.crt"))
        self._authority = authority

    def start(self):
        data, (certificate, key) = self._data / "data", self._authority.issue("localhost")
        for source, name in ((certificate, "server.crt"), (key, "server.key"), (self._authority.certificate, "ca.crt")):
            shutil.copy(source, data / name)
            if self._as:
                shutil.chown(data / name, "postgres")
        (data / "pg_hba.conf").write_text("hostssl all certified all cert\nhost all postgres all password\n")
        super().start()
