import shutil

import pytest

from support import warehouses
from support.certificates import Authority, TlsPostgres
from support.projects import Project
from support.relays import reroute
from ursid_worker.warehouses.postgres.idle_connections import IDLE

ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"


@pytest.fixture(scope="module")
def warehouse(authority):
    with TlsPostgres(authority) as server:
        (warehouse := warehouses.Postgres(server)).sql("create role certified login superuser")
        yield warehouse


@pytest.fixture
def secure(tmp_path, warehouse, authority):
    project = Project(tmp_path / "project", warehouse, {"HOME": str(tmp_path)})
    project.sql("s.t", ENCRYPTED, as_written=True)
    shutil.copy(authority.certificate, project.root / "ca.pem")
    warehouse.empty()
    IDLE.close_idle()
    return project


def configure(project, **fields):
    reroute(project, project.warehouse.connection["port"], **{"host": "localhost", **fields})


@pytest.mark.parametrize("key", ["ssl_root_cert", "ssl_ca_path"])
def test_a_root_certificate_is_found_beside_the_config_file(secure, tmp_path, key):
    configure(secure, ssl_mode="verify-full", **{key: "ca.pem"})
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in ("ca.pem", ".bruin.yml"):
        shutil.move(secure.root / name, elsewhere)
    secure.run(f"--config-file {elsewhere}/.bruin.yml")
    assert secure.warehouse.column("select ssl from s.t") == [True]


def test_a_root_certificate_alone_has_the_server_and_its_name_verified_with_no_retry(secure, tmp_path):
    configure(secure, ssl_root_cert=str(Authority(tmp_path / "other").certificate))
    assert "certificate verify failed" in secure.fails()
    configure(secure, ssl_root_cert="ca.pem", host="127.0.0.1")
    said = secure.fails()
    assert ("does not match host name" in said, "trying again" in said) == (True, False)


def test_a_missing_root_certificate_is_not_passed_over(secure):
    configure(secure, ssl_mode="require", ssl_root_cert="gone.pem")
    assert "gone.pem, which is missing" in secure.fails()


def test_verify_full_alone_uses_the_systems_roots_for_the_warehouse_and_the_store(secure, authority):
    configure(secure, ssl_mode="verify-full")
    assert "certificate verify failed" in secure.fails()
    secure.variables["URSID_STATE"] = secure.warehouse.url.replace("127.0.0.1", "localhost") + "?sslmode=verify-full"
    assert "certificate verify failed" in secure.fails()
    secure.variables["SSL_CERT_FILE"] = str(authority.certificate)
    secure.run()


@pytest.mark.parametrize("suffix", ["", "_path"])
def test_a_role_signs_in_with_its_certificate(secure, authority, suffix):
    for file in authority.issue("certified"):
        shutil.copy(file, secure.root)
    configure(secure, username="certified", ssl_root_cert="ca.pem")
    assert "requires a valid client certificate" in secure.fails()
    files = {f"ssl_cert{suffix}": "certified.crt", f"ssl_key{suffix}": "certified.key"}
    configure(secure, username="certified", ssl_root_cert="ca.pem", **files)
    secure.run()
