import pytest

from support.relays import Relay, reroute


@pytest.fixture
def relay(s3):
    with Relay(s3.port) as relay:
        yield relay


def test_an_assets_timeout_ends_a_seeds_download(duck, relay):
    relay.silence_at(b"GET ")
    duck.yaml("s.rows", "seed", parameters={"path": f"http://127.0.0.1:{relay.port}/rows.csv"}, timeout="1s")
    assert "Timed out after 1 s" in duck.fails("--timeout 10s")


def test_an_assets_timeout_ends_a_download_from_a_bucket(duck, s3, relay):
    s3.client.put_object(Bucket=s3.bucket, Key="slow.csv", Body=b"n\n1\n")
    keys = {"access_key": s3.key_id, "secret_key": s3.secret, "endpoint_url": f"http://127.0.0.1:{relay.port}"}
    duck.configure(more={"s3": [{"name": "lake", **keys}]})
    source = {"source_connection": "lake", "source_table": f"{s3.bucket}/slow.csv", "destination": "duckdb"}
    # On a busy machine, the first run's imports alone could use the time up.
    duck.yaml("s.rows", "ingestr", parameters=source)
    duck.run()
    relay.silence_at(b"GET ")
    duck.yaml("s.rows", "ingestr", parameters=source, timeout="5s")
    assert "Timed out after 5 s" in duck.fails("--timeout 15s")
    assert relay.fell_silent.is_set()


def test_an_assets_timeout_ends_the_wait_to_connect(pg, postgres_server):
    with Relay(postgres_server.port) as relay:
        relay.silence()
        reroute(pg, relay.port)
        pg.sql("s.t", "select 1 as n", timeout="1s")
        assert "Timed out after 1 s" in pg.fails("--timeout 8s")
