import re
import sys

import pytest
import requests
from kombu.exceptions import OperationalError

from support.certificates import RedisWith, TlsRedis
from support.clusters import Cluster
from support.projects import config_text, started
from support.relays import Relay
from support.servers import eventually, free_port, listens
from ursid.cluster import broker
from ursid.cluster.urls import checked_url
from ursid.errors import TransientError, UrsidError, UsageError

FLOWER = [sys.executable, "-m", "celery", "--app=ursid.cluster.flower", "flower", "--address=127.0.0.1"]


@pytest.fixture(scope="module")
def tls(authority):
    with TlsRedis(authority) as server:
        yield server


def celery_reaches(url):
    with broker.celery_app(url) as app, app.connection_for_read() as connection:
        return connection.ensure_connection(max_retries=0).default_channel.client.ping()


def lasting_refusal(url):
    with pytest.raises(UrsidError) as raised:
        broker.connect(url)
    assert not isinstance(raised.value, TransientError)
    return str(raised.value)


def test_neither_client_accepts_a_certificate_of_an_unknown_authority(tls):
    assert re.search(r"(?s)certificate of Redis .* is not trusted.*ssl_ca_certs", lasting_refusal(tls.url))
    with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
        celery_reaches(tls.url)


def test_neither_client_accepts_the_certificate_of_another_host(tls, authority):
    url = f"rediss://127.0.0.1:{tls.port}/0?ssl_ca_certs={authority.certificate}"
    assert "mismatch" in lasting_refusal(url)
    with pytest.raises(OperationalError, match="mismatch"):
        celery_reaches(url)


@pytest.mark.parametrize("spelling", ["none", "CERT_NONE"])
def test_verification_is_turned_off_in_the_spelling_of_either_library(tls, spelling):
    assert broker.connect(url := f"{tls.url}?ssl_cert_reqs={spelling}").ping()
    assert celery_reaches(url)


def test_a_variable_meant_for_another_celery_app_does_not_lead_ours_elsewhere(tls, redis, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", tls.url)
    assert celery_reaches(redis.url)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("rediss://localhost?ssl_cert_reqs=requierd", "cannot be `requierd`"),
        ("rediss://localhost?ssl_ca_cert=a.pem", "Did you mean `ssl_ca_certs`"),
        ("rediss://localhost?ssl_ca_certs=missing.pem", "missing.pem, which does not exist"),
        ("redis://localhost?ssl_cert_reqs=required", "does not use TLS"),
    ],
)
def test_a_mistake_in_the_tls_options_is_named(url, said):
    with pytest.raises(UsageError, match=said):
        checked_url(url)


def test_a_redis_that_wants_a_client_certificate_gets_the_one_in_the_url(authority):
    certificate, key = authority.issue("client")
    with TlsRedis(authority, clients="yes") as server:
        url = f"{server.url}?ssl_ca_certs={authority.certificate}&ssl_certfile={certificate}&ssl_keyfile={key}"
        assert broker.connect(url).ping()
        assert celery_reaches(url)


@pytest.mark.parametrize("command", ["run", "worker", "serve --port 0"])
def test_a_bad_certificate_ends_the_command_where_an_outage_is_waited_out(duck, tls, tmp_path, command):
    duck.sql("s.one", "select 1 as n")
    with duck.started(command, URSID_BROKER=tls.url, URSID_STORAGE=str(tmp_path / "storage")) as running:
        assert "is not trusted" in running.ends(1)


def test_flower_does_not_start_with_a_bad_certificate(tls, tmp_path):
    with started([*FLOWER, f"--port={free_port()}"], tmp_path, {"CELERY_BROKER_URL": tls.url}) as flower:
        assert "is not trusted" in flower.ends(1)


def test_a_run_a_worker_and_flower_work_with_a_private_authority_at_a_relative_path(duck, tls, authority, tmp_path):
    duck.sql("s.one", "select 1 as n")
    (tmp_path / "ca.pem").write_bytes(authority.certificate.read_bytes())
    url, port = f"{tls.url}?ssl_ca_certs=../ca.pem", free_port()
    with Cluster(tmp_path, tls, None, config_text(duck.warehouse), URSID_BROKER=url) as cluster:
        cluster.start_workers()
        access = {"CELERY_BROKER_URL": url, "FLOWER_UNAUTHENTICATED_API": "1"}
        cluster.enter_context(started([*FLOWER, f"--port={port}"], duck.root, access))
        duck.variables |= cluster.variables
        duck.run()
        eventually(lambda: listens(port))
        eventually(lambda: "ursid.default" in requests.get(f"http://127.0.0.1:{port}/api/queues/length").text)
    assert duck.warehouse.column("select n from s.one") == [1]


@pytest.mark.parametrize("database", [0, 1])
def test_redis_in_cluster_mode_is_refused(tmp_path, database):
    with RedisWith(tmp_path, "--cluster-enabled", "yes", "--cluster-port", free_port()) as server:
        assert "cluster mode, which is not supported" in lasting_refusal(f"redis://127.0.0.1:{server.port}/{database}")


def test_a_redis_older_than_6_2_is_refused(redis):
    with Relay(redis.port) as relay:
        relay.rewrite_reply = lambda data: re.sub(rb"redis_version:\d\.\d", b"redis_version:6.0", data)
        assert "Use Redis 6.2 or newer" in lasting_refusal(f"redis://127.0.0.1:{relay.port}/0")
