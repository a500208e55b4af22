"""The unit tests that a path or an asset's name means."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ursid.errors import Problem, UrsidError, UsageError, as_warnings, did_you_mean, errors_in
from ursid.project.asset import Asset
from ursid.project.layout import find_pipelines, is_within
from ursid.project.loading import LoadedPipeline
from ursid.project.unit_tests import UnitTest, UnitTestReader
from ursid.runs import RunSpec
from ursid.workspace import Workspace, place_of, readings


@dataclass
class Choice:
    # For each pipeline, in each of its variants.
    tests: list[tuple[Workspace, RunSpec, list[tuple[Asset, UnitTest]]]] = field(default_factory=list)
    # What may hide other tests, or change what these see.
    problems: list[Problem] = field(default_factory=list)


def choose_tests(
    given: str, config_file: Path | None, environment: str, variant: str, overrides: Sequence[str]
) -> Choice:
    place, name = place_of(given), "" if Path(given).exists() or "/" in given else given
    workspaces, choice = [Workspace.around(file, config_file) for file in find_pipelines(place)], Choice()
    names, is_found = list[str](), False
    for workspace, asked, own in readings(workspaces, variant, overrides):
        path = next(iter(workspace.selected_paths([place])), ".")
        for each in [asked] if asked else workspace.variants:
            try:
                loaded, run = workspace.load(workspace.request("", "", each, own, environment=environment))
            except UrsidError as error:
                choice.problems += error.problems
                continue
            assets = [asset for asset in run.pipeline.assets if name in ("", asset.name) and _lies_in(asset, path)]
            reader, headers = UnitTestReader(workspace.document), loaded.tested_headers
            tested = (asset for asset in assets if asset.origin.file in headers)
            tests = [(asset, test) for asset in tested for test in reader.tests_of(asset, headers[asset.origin.file])]
            choice.tests.append((workspace, run, tests))
            # A fixture that is wrong fails the tests that use it.
            choice.problems += as_warnings(reader.fixture_problems) if path == "." and not name else ()
            choice.problems += _hiding_tests(loaded, assets, path if not name or name in loaded.broken_names else "")
            names += run.pipeline.by_name
            is_found |= bool(assets) or (path == "." and not name)
    choice.problems = list(dict.fromkeys(choice.problems))
    if not (is_found or choice.problems):
        remedy = "Give a folder, an asset's name, or a file with a @bruin header."
        raise UsageError(
            f"There is no asset {'called' if name else 'in'} `{given}`.", did_you_mean(name, names, remedy)
        )
    return choice


def _lies_in(asset: Asset, path: str) -> bool:
    return is_within(asset.origin.file, path) or is_within(asset.origin.code_file, path)


def _hiding_tests(loaded: LoadedPipeline, chosen: list[Asset], path: str) -> Iterator[Problem]:
    """A misspelt `unit_tests`, and the files under the path that could not be read. Without tests they only warn."""
    own, readable = ({asset.origin.file for asset in each} for each in (chosen, loaded.pipeline.assets))
    for problem in loaded.problems:
        if "`unit_tests`" in str(problem) and problem.file in (*own, loaded.pipeline.file):
            yield problem
    for problem in errors_in(loaded.problems):
        if path and is_within(problem.file, path) and problem.file not in (*readable, loaded.pipeline.file):
            yield from [problem] if _may_have_tests(loaded.root / problem.file) else as_warnings([problem])


def _may_have_tests(file: Path) -> bool:
    with suppress(OSError):
        return b"unit_tests" in file.read_bytes().replace(b"\0", b"")
    return True
