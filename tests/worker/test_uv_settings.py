"""A project's own uv settings say what its assets get, and do not stop them."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from support.wheels import wheel

PROJECT = "[project]\nname = 'job'\nversion = '1'\ndependencies = ['greeting']\n"
INDEX = "no-index = true\nfind-links = ['wheels']\n"
OWN = "required-version = '==0.1.0'\npython-preference = 'only-managed'\ncache-dir = 'cache'\n"


@pytest.fixture
def greeting(duck):
    for version in (1, 2, 3):
        wheel(duck.root / "wheels", version)
    duck.write(".python-version", "2.7")
    duck.script("t", "import greeting; print('version', greeting.VERSION)")
    return duck


@pytest.mark.parametrize(
    ("file", "start", "pip"), [("uv.toml", "", "pip"), ("pyproject.toml", "[tool.uv]\n", "tool.uv.pip")]
)
def test_settings_about_uv_itself_are_passed_over_and_the_index_is_used(greeting, file, start, pip):
    greeting.write("requirements.txt", "greeting")
    greeting.write(file, f"{start}{OWN}{INDEX}[{pip}]\ntarget = 'elsewhere'\nrequire-hashes = true")
    assert "version 3" in greeting.run()
    assert not {"cache", "elsewhere"} & {path.name for path in greeting.root.iterdir()}


def test_constraints_overrides_and_sources_apply(greeting):
    for setting, version in [
        ("constraint-dependencies = ['greeting<3']", 2),
        ("override-dependencies = ['greeting==1']", 1),
        ("sources = {greeting = {path = 'wheels/greeting-2-py3-none-any.whl'}}", 2),
    ]:
        greeting.write("pyproject.toml", f"{PROJECT}[tool.uv]\n{OWN}{INDEX}{setting}")
        assert f"version {version}" in greeting.run()


def test_a_lock_file_holds_under_another_version_of_uv(greeting):
    settings = f"{PROJECT}[tool.uv]\n{INDEX}resolution = 'lowest'\n"
    greeting.write("pyproject.toml", settings)
    subprocess.run([find_uv_bin(), "lock", "-q", "-p", sys.executable], cwd=greeting.root, check=True)
    greeting.write("pyproject.toml", settings + OWN)
    assert "version 1" in greeting.run()


def test_a_change_to_uv_toml_builds_the_environment_again(greeting):
    greeting.write("requirements.txt", "greeting")
    for resolution, version in [("lowest", 1), ("highest", 3)]:
        greeting.write("uv.toml", f"{INDEX}resolution = '{resolution}'")
        assert f"version {version}" in greeting.run()


def test_the_users_own_settings_still_apply(greeting, tmp_path):
    (own := tmp_path / "config" / "uv").mkdir(parents=True)
    (own / "uv.toml").write_text(INDEX.replace("wheels", str(greeting.root / "wheels")))
    greeting.variables["XDG_CONFIG_HOME"] = str(own.parent)
    greeting.write("requirements.txt", "greeting<3")
    greeting.write("uv.toml", OWN)
    assert "version 2" in greeting.run()
