"""What is wrong with a pipeline's unit tests, as far as that shows without running them."""

from collections.abc import Collection, Iterator

from ursid.errors import Problem, UrsidError, as_warnings
from ursid.project.documents import Document
from ursid.project.loading import LoadedPipeline
from ursid.runs import RunSpec


def unit_test_problems(
    loaded: LoadedPipeline, run: RunSpec, document: Document, names: Collection[str]
) -> Iterator[Problem]:
    """Those of the named assets' tests, and of the fixtures in `document`, which is pipeline.yml. All are warnings."""
    tested = [each for each in run.pipeline.assets if each.origin.file in loaded.tested_headers and each.name in names]
    if not (tested or document.data.get("fixtures")):
        return
    from ursid.project.unit_tests import UnitTestReader
    from ursid.unit_testing.planning import Dates, plan_test

    reader = UnitTestReader(document)
    yield from as_warnings(reader.fixture_problems)
    for asset in tested:
        for test in reader.tests_of(asset, loaded.tested_headers[asset.origin.file]):
            try:
                yield from plan_test(test, asset, run, Dates(), None).warnings
            except UrsidError as error:
                yield from as_warnings([each for each in error.problems if each not in reader.fixture_problems])
