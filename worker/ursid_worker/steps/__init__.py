"""One module for each kind of step. Each has a `run(job)`, and is imported when it is first needed."""

import importlib
from collections.abc import Callable

from ursid.messages import NotReady, StepKind, Succeeded
from ursid_worker.job import Job

StepFunction = Callable[[Job], Succeeded | NotReady]


def step_function(kind: StepKind) -> StepFunction:
    run: StepFunction = importlib.import_module(f"{__name__}.{kind}").run
    return run
