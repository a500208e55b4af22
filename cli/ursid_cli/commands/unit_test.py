import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ursid.errors import errors_in
from ursid_cli import options
from ursid_cli.flag_groups import with_flag_groups
from ursid_cli.run_flags import ProjectFlags

if TYPE_CHECKING:
    from ursid.unit_testing.choosing import Choice
    from ursid.unit_testing.planning import Dates
    from ursid_worker.lease import Lease
    from ursid_worker.unit_testing.outcomes import Outcome


@with_flag_groups
def unit_test(
    *,
    path: Annotated[
        str, Argument(metavar="[PATH]", help="A project, a pipeline, or an asset by path or name. [default: .]")
    ] = "",
    start_date: Annotated[
        str, Option(envvar="BRUIN_START_DATE", metavar="TIME", help="The window's start. [default: today]")
    ] = "",
    end_date: Annotated[
        str, Option(envvar="BRUIN_END_DATE", metavar="TIME", help="Its last moment. [default: end of today]")
    ] = "",
    project: ProjectFlags,
    output: options.Output = options.Format.PLAIN,
) -> None:
    """Test assets' queries on mock rows, without reading or writing a table."""
    from ursid.unit_testing.choosing import choose_tests
    from ursid.unit_testing.planning import Dates
    from ursid.workspace import load_env_file
    from ursid_cli.terminal.json_output import print_json
    from ursid_cli.terminal.problems import show_problems
    from ursid_cli.terminal.unit_tests import UnitTestReport
    from ursid_worker.handover import handed_over
    from ursid_worker.lease import Lease

    began, dates, lease = time.monotonic(), Dates(start_date, end_date), Lease()
    load_env_file(project.env_file)
    choice = choose_tests(path, project.config_file, project.environment, project.variant, project.variables or [])
    with closing(handed_over(partial(_run, choice, dates, lease), lease.cancel)) as ending:
        if output is options.Format.JSON:
            outcomes = list(ending)
            counts = Counter(each.status for each in outcomes)
            totals = {"passed": counts["passed"], "failed": counts["failed"], "errors": counts["error"]}
            tests = [asdict(each) | {"problems": [one.as_json() for one in each.problems]} for each in outcomes]
            print_json(totals | {"problems": [each.as_json() for each in choice.problems], "tests": tests})
        else:
            show_problems(choice.problems)
            report = UnitTestReport()
            for outcome in ending:
                report.show(outcome)
            if (outcomes := report.outcomes) or not errors_in(choice.problems):
                report.sum_up(time.monotonic() - began)
    raise Exit(1 if errors_in(choice.problems) or any(each.status != "passed" for each in outcomes) else 0)


def _run(choice: "Choice", dates: "Dates", lease: "Lease", give: "Callable[[Outcome], None]") -> None:
    from ursid_worker.unit_testing.running import Runner

    with Runner(dates, lease, say=lambda text: print(text, file=sys.stderr)) as runner:
        for workspace, run, tests in choice.tests:
            for asset, test in tests:
                give(runner.run(workspace, run, asset, test))
