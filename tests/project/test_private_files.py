"""Which files stay out of a snapshot, and what else stays out of a run's spec."""

import json
import tarfile

import pytest
import yaml

from ursid.requesting import new_request
from ursid.runs import snapshot_key
from ursid.snapshot import upload_snapshot
from ursid.storage import FolderStorage
from ursid.workspace import Workspace

CONNECTIONS = {"connections": {"postgres": [{"name": "p", "host": "localhost", "password": "made-up"}]}}
CONFIG = yaml.safe_dump({"environments": {"production": CONNECTIONS}})
JSON = json.dumps({"environments": {"production": CONNECTIONS}})
BEGIN = "-----BEGIN RSA " + "PRIVATE KEY-----\n"

PRIVATE = {
    ".bruin.prod.yml": CONFIG,
    "deploy/connections.yml": yaml.safe_dump({"environments": {"production": CONNECTIONS}}, default_flow_style=True),
    ".bruin.yml.bak": CONFIG.replace("\n", "\r\n"),
    "#prod.yml#": CONFIG,
    "assets/saved as.md": CONFIG,
    "config.json": JSON,
    "cut.json": JSON[:-3],
    "fragment.yml": yaml.safe_dump(CONNECTIONS),
    "misspelt.yml": CONFIG.replace("environments", "enviroments"),
    "commented.yml": "# Notes on the set-up\n" * 10_000 + CONFIG,
    "conflict.yml": f"<<<<<<< HEAD\n{CONFIG}=======\n{CONFIG}>>>>>>> theirs\n",
    "pasted.yml": f"```yaml\n{CONFIG}```\n",
    "tabs.yml": CONFIG.replace("  ", "\t"),
    "unquoted.yml": CONFIG.replace("made-up", "@made: up"),
    **{f"{name}.yml": f"# Café\n{CONFIG}".encode(name) for name in ("utf-8-sig", "utf-16", "utf-32-be", "cp1252")},
    ".prod.yml.swp": b"b0VIM 9.0" + b"\0" * 4000 + b"\0".join(reversed(CONFIG.encode().splitlines())),
    "profiles.yml": "shop:\n  target: dev\n  outputs:\n    dev:\n      type: postgres\n      password: made-up\n",
    "encrypted.pem": BEGIN + "Proc-Type: 4,ENCRYPTED\n",
    "wide.json": json.dumps({"private_key": BEGIN + "MIIEvQIBADANBg"}).encode("utf-16"),
    "token.json": json.dumps({"installed": {"client_secret": "made-up-secret", "token_uri": ""}}),
    "credentials": "[default]\naws_secret_access_key = " + "x" * 40,
    **dict.fromkeys([".env~", ".env-prod", "..env.swp", "prod.env.bak", ".dlt/secrets.toml", ".kube/config"], "a=b"),
}
ORDINARY = {
    "README.md": f"# Shop\n\nCreate .bruin.yml:\n\n```yaml\n{CONFIG}```\n",
    "setup.rst": "Create it::\n\n" + "".join(f"    {line}\n" for line in CONFIG.splitlines()),
    "make_config.py": f'TEXT = """\n{CONFIG}"""\n',
    "settings.py": 'environments = {"production": {"connections": {"postgres": [{"name": "p"}]}}}',
    "limits.yml": "name: shop\nenvironments:\n  production:\n    connections: 20\n",
    "pool.yml": "name: shop\nenvironments:\n  production:\n    connections: {most: 20}\n",
    "routes.yml": "connections:\n  trains:\n  - {name: Night, to: Wien}\n",
    "people.json": json.dumps([{"name": "a", "connections": [1], "environments": ["b"]}]),
    "dbt/profiles.yml": "shop:\n  target: dev\n  outputs:\n    dev:\n      password: \"{{ env_var('P') }}\"\n",
    "payments.jsonl": json.dumps({"id": 1, "client_secret": "made-up-reference"}),
    "environment.yml": "name: shop",
    "old.sql.bak": "select 1",
}


def travelling(project, tmp_path):
    workspace, storage = Workspace.around(project.root, None), FolderStorage(tmp_path / "storage")
    run = upload_snapshot(workspace.load(new_request())[1], workspace.root, workspace.config, storage, [])
    with storage.fetched(snapshot_key(run.snapshot)) as archive, tarfile.open(archive) as tar:
        return set(tar.getnames()) - {"pipeline.yml"}


def test_a_snapshot_leaves_out_credentials_under_any_name_and_keeps_ordinary_files(duck, tmp_path):
    for name, content in (PRIVATE | ORDINARY).items():
        duck.write(name, content if isinstance(content, bytes) else content.encode())
    assert travelling(duck, tmp_path) == ORDINARY.keys()


@pytest.mark.parametrize(
    "fields", [{"ssl_key": "client.der"}, {"key_path": "${KEY_NAME}.der"}, {"storage": {"key_file": "client.der"}}]
)
def test_it_leaves_out_the_key_files_that_connections_name(duck, tmp_path, monkeypatch, fields):
    monkeypatch.setenv("KEY_NAME", "client")
    duck.write("client.der", b"\x30\x82")
    duck.configure(more={"other": [{"name": "c", **fields}]})
    assert travelling(duck, tmp_path) == set()


def test_connections_pasted_into_a_pipelines_file_do_not_reach_the_runs_spec(duck):
    duck.pipeline(**CONNECTIONS)
    duck.sql("s.t", "select 1", password="made-up")
    assert "made-up" not in Workspace.around(duck.root, None).load(new_request())[1].model_dump_json()
