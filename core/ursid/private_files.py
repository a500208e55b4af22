"""Telling the files that hold credentials, by their names and by their content."""

import fnmatch
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ursid.config import Config, expand
from ursid.errors import UrsidError
from ursid.project.definition import as_list
from ursid.project.documents import MAX_BYTES, parse_yaml

_FILES = (
    *(".bruin.yml", ".bruin.yaml", ".env", ".env.*", ".env[-_]*", "*.env", ".envrc", ".flaskenv", "secrets.toml"),
    *(".netrc", "_netrc", ".pgpass", "pgpass.conf", ".pg_service.conf", ".my.cnf", ".boto", ".s3cfg", ".databrickscfg"),
    *(".pypirc", ".npmrc", ".git-credentials", ".vault-token", "*.tfstate", "*.tfvars"),
    *("*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keytab", "id_rsa", "id_ecdsa", "id_ed25519"),
)
_NAMES = re.compile("|".join(map(fnmatch.translate, _FILES)))
# What editors and people add to the name of a copy.
_COPY = re.compile(r"\A#|#\Z|~\Z|\.(bak|backup|old|orig|save|gz)\Z|\A\.(?=.*\.sw[a-p]\Z)|\.sw[a-p]\Z")
_FOLDERS = re.compile(r"(^|/)(\.ssh/|\.aws/|\.azure/|\.kube/|\.gnupg/|\.config/gcloud/|\.docker/config\.json)")

_TELLING_BYTES = 65_536
# Each shows what it is by a word, which is quick to look for, and then by its shape.
_KEY_FILES = {
    "PRIVATE KEY": re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[nr])+([\w+/]{8}|[\w-]+: )"),
    "PuTTY-User-Key-File": re.compile(r"\APuTTY-User-Key-File"),
    "authorized_user": re.compile(r'"type":\s*"authorized_user"'),
    "client_secret": re.compile(r'\A\s*\{(?=.*"(token_uri|refresh_token)").*"client_secret":\s*"[\w.~-]{8}', re.DOTALL),
    "aws_secret_access_key": re.compile(r"\A[\[#;].*^aws_secret_access_key *= *[\w/+]{40}", re.DOTALL | re.MULTILINE),
}
_KEY = r"""["']?\s*:"""
_SECRET = re.compile(rf"""(password|secret|token|api_key|access_key|_json){_KEY}[ \t]*["']?(?![\s"']|\$\{{|\{{\{{)""")
_TOP_KEY = re.compile(r"""^["']?(environments|connections)["']?[ \t]*:?[ \t]*($|[{&#])""", re.MULTILINE)
# What opens an example in a document, or a string in a program.
_QUOTING = re.compile(r"""^[^#\n]*(```|~~~|\"\"\"|'''|/\*|(?<!<)<<-? ?["']?[A-Z]{3})""", re.MULTILINE)


def files_named_in(config: Config) -> Iterator[Path]:
    """The config file itself, and the key files that its connections name."""
    if config.file:
        yield config.file
    for connection in config.connections:
        yield from map(connection.file_at, _key_files(expand(connection.written)))


def _key_files(fields: dict[Any, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _key_files(value)
        elif isinstance(value, str) and re.search(r"(key|account|credentials)_(file|path)$|^ssl_key$", str(key)):
            yield value


def has_private_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(_FOLDERS.search(path) or _NAMES.match(name) or _NAMES.match(_COPY.sub("", name)))


def has_private_content(file: Path) -> bool:
    with file.open("rb") as opened:
        head = opened.read(_TELLING_BYTES)
        if re.match(rb"(?s).{8}DUCK..\0{6}", head):
            return True
        text = _as_text(head)
        if any(word in text and shape.search(text) for word, shape in _KEY_FILES.items()):
            return True
        # A config file can begin with a long comment.
        if text.lstrip().startswith(("#", "---")) or "environments" in text:
            text += _as_text(opened.read(MAX_BYTES))
    return ("connections" in text and _is_config(text)) or _is_dbt_profile(text)


def _as_text(content: bytes) -> str:
    """The words that matter are ASCII, which every encoding shows once its NULs and its other bytes are gone."""
    return content.replace(b"\0", b"").decode("ascii", "ignore")


def _is_config(text: str) -> bool:
    has_keys = re.search(r"""connections["']?[ \t]*(:|\r?$)""", text, re.MULTILINE) and re.search(f"name{_KEY}", text)
    if not has_keys or not ("environments" in text or _SECRET.search(text)):
        return False
    try:
        data = parse_yaml(text, "").data
    except UrsidError:
        return _is_damaged_config(text.replace("\r", "\n"))
    return _lists_connections(data, depth=2) and ("environments" in data or bool(_SECRET.search(text)))


def _lists_connections(data: Any, depth: int) -> bool:
    if not isinstance(data, dict):
        return False
    by_type = found if isinstance(found := data.get("connections"), dict) else {}
    if any(isinstance(each, dict) and "name" in each for listed in by_type.values() for each in as_list(listed)):
        return True
    return depth > 0 and any(_lists_connections(each, depth - 1) for each in data.values())


def _is_damaged_config(text: str) -> bool:
    """Broken YAML or JSON, or Vim's swap file, as opposed to a document or a program that quotes a config file."""
    if text.startswith("b0VIM") or re.match(r"""\s*\{\s*["']?(default_environment|environments|connections)\b""", text):
        return True
    # A fence on the very first line came along when the file was pasted.
    text = text.removeprefix("```")
    return bool((key := _TOP_KEY.search(text)) and not _QUOTING.search(text, 0, key.start()))


def _is_dbt_profile(text: str) -> bool:
    if "outputs:" not in text or not (key := re.search(r"(?m)^[\w-]+:\s*\n(  .*\n)*?  outputs:", text)):
        return False
    return bool(_SECRET.search(text) and "target:" in text and not _QUOTING.search(text, 0, key.start()))
