import signal

import pytest

from support.gateways import S3Gateway
from support.relays import Relay
from ursid.errors import TransientError
from ursid.s3 import s3_client
from ursid.settings import Settings
from ursid.storage import open_storage


@pytest.fixture
def gateway(s3):
    with S3Gateway(s3) as gateway:
        yield gateway


@pytest.fixture
def silent(s3):
    with Relay(s3.port) as relay:
        relay.silence()
        yield f"http://127.0.0.1:{relay.port}"


def storage_at(endpoint, s3, tmp_path):
    return open_storage(Settings(tmp_path, "", f"s3://{s3.bucket}/{tmp_path.name}", endpoint, s3.key_id, s3.secret))


def connect(project, s3, endpoint):
    keys = {"access_key": s3.key_id, "secret_key": s3.secret, "endpoint_url": endpoint}
    project.configure(more={"aws": [{"name": "aws-default", **keys}], "s3": [{"name": "lake", **keys}]})


def sensor(project, bucket, key):
    project.yaml("w.file", "s3.sensor.key_sensor", parameters={"bucket_name": bucket, "bucket_key": key})


def ingest(project, path, source="lake", **header):
    parameters = {"source_connection": source, "source_table": path, "destination": "duckdb"}
    project.yaml("s.rows", "ingestr", parameters=parameters, **header)


@pytest.mark.parametrize("variable", [None, "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
@pytest.mark.parametrize("size", [10, 9_000_000])
def test_an_upload_to_another_service_has_no_checksum_appended(s3, gateway, tmp_path, monkeypatch, variable, size):
    if variable:
        monkeypatch.setenv(variable, gateway.endpoint)
    (file := tmp_path / "rows").write_bytes(b"x" * size)
    (storage := storage_at("" if variable else gateway.endpoint, s3, tmp_path)).put("runs/a", file)
    assert gateway.uploads
    assert not [headers for headers in gateway.uploads if "checksum" in headers]
    with storage.fetched("runs/a") as fetched:
        assert fetched.read_bytes() == b"x" * size


def test_a_client_for_amazon_keeps_its_checksums():
    assert s3_client(None, "id", "secret").meta.config.request_checksum_calculation == "when_supported"


def test_a_sensor_on_an_exact_key_needs_no_permission_to_list(duck, s3, gateway):
    gateway.may_list = False
    connect(duck, s3, gateway.endpoint)
    sensor(duck, s3.bucket, "exact/done")
    assert "Not ready: waiting for s3://staging/exact/done, which is missing or" in duck.fails("--sensor-mode once")
    s3.client.put_object(Bucket=s3.bucket, Key="exact/done", Body=b"")
    duck.run("--sensor-mode once")


def test_a_sensor_does_not_wait_on_a_missing_bucket_or_a_wrong_secret(duck, s3, gateway):
    connect(duck, s3, gateway.endpoint)
    sensor(duck, "no-such-bucket", "done")
    assert "NoSuchBucket" in duck.fails()
    gateway.refusal = "SignatureDoesNotMatch"
    assert "SignatureDoesNotMatch" in duck.fails()


def test_reading_an_exact_key_needs_no_permission_to_list(duck, s3, gateway):
    gateway.may_list = False
    connect(duck, s3, gateway.endpoint)
    ingest(duck, f"{s3.bucket}/exact/rows.csv")
    assert "is missing, or the connection `lake` may not read it" in duck.fails()
    s3.client.put_object(Bucket=s3.bucket, Key="exact/rows.csv", Body=b"n\n1\n")
    duck.run()
    assert duck.warehouse.column("select n from s.rows") == [1]


def test_storage_finds_its_objects_with_no_permission_to_list(s3, gateway, tmp_path):
    gateway.may_list, storage = False, storage_at(gateway.endpoint, s3, tmp_path)
    assert not storage.exists("runs/a")
    (file := tmp_path / "rows").write_bytes(b"x")
    storage.put("runs/a", file)
    assert storage.exists("runs/a")


def test_silent_storage_is_an_outage(s3, silent, tmp_path, monkeypatch):
    monkeypatch.setattr("ursid.s3.SILENCE_SECONDS", 0.1)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(TransientError, match="Read timeout"):
        storage_at(silent, s3, tmp_path).exists("runs/a")


@pytest.mark.parametrize("source", ["s3", "gcs"])
@pytest.mark.parametrize("key", ["a.csv", "*.csv"])
def test_an_assets_timeout_ends_the_wait_for_a_silent_bucket(duck, s3, silent, source, key):
    keys = {"access_key": s3.key_id, "secret_key": s3.secret, "endpoint_url": silent, "endpoint": silent}
    duck.configure(more={source: [{"name": "lake", **keys}]})
    ingest(duck, f"{s3.bucket}/{key}", timeout="1s")
    assert "Timed out after 1 s" in duck.fails("--timeout 15s")


def test_ctrl_c_ends_a_run_whose_upload_hangs(duck, s3):
    duck.seed("s.rows", "n\n1\n")
    with Relay(s3.port) as relay:
        relay.silence_at(b"PUT ", everyone=True)
        storage = {"URSID_STORAGE": f"s3://{s3.bucket}", "URSID_STORAGE_ENDPOINT": f"http://127.0.0.1:{relay.port}"}
        with duck.started("run", **storage, URSID_STORAGE_KEY_ID=s3.key_id, URSID_STORAGE_SECRET=s3.secret) as run:
            assert relay.fell_silent.wait(60)
            run.process.send_signal(signal.SIGINT)
            run.ends(130, seconds=20)
